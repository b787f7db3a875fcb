"""The demo audit and small example files."""
