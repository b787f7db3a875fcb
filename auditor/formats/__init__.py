"""Import and export: one reader or writer a file."""
