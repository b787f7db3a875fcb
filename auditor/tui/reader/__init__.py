"""The widget that long texts are read in, with its wrapping, viewport and search."""
