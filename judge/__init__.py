"""Machine verdicts: the answer check, the judge's prompt and replies, and the engines."""
