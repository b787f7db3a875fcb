"""Format 7 records that a case was chosen among some runs alone, and that its reader knew which."""

SCRIPT = """
ALTER TABLE labels ADD COLUMN in_chosen_runs INTEGER NOT NULL DEFAULT 0;
ALTER TABLE labels ADD COLUMN saw_run INTEGER NOT NULL DEFAULT 0;
ALTER TABLE assignments ADD COLUMN in_chosen_runs INTEGER NOT NULL DEFAULT 0;
ALTER TABLE assignments ADD COLUMN saw_run INTEGER NOT NULL DEFAULT 0;
"""
