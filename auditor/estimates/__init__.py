"""From the file to arrays and back: the snapshot, what labels come to, and the analysis."""
