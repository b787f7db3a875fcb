"""What to read next, what to judge next, and when to stop. No I/O."""
