"""Commands for annotators."""
