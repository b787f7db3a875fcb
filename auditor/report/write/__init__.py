"""Draws a report as terminal text, charts, a page and LaTeX. It estimates nothing."""
