"""Putting judges, probes and sampling to work on an audit."""
