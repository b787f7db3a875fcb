"""Comparisons between runs and checkpoints, replayed through `Audit`."""
