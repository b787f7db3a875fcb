"""From the file to estimates: its rollouts and votes as arrays, its labels, and the analysis."""
