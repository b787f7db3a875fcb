"""Format 7 records that a case was chosen among some runs alone, and that its reader knew which.

It also records the curves that a claim compared when it was made.
"""

SCRIPT = """
ALTER TABLE labels ADD COLUMN in_chosen_runs INTEGER NOT NULL DEFAULT 0;
ALTER TABLE labels ADD COLUMN saw_run INTEGER NOT NULL DEFAULT 0;
ALTER TABLE assignments ADD COLUMN in_chosen_runs INTEGER NOT NULL DEFAULT 0;
ALTER TABLE assignments ADD COLUMN saw_run INTEGER NOT NULL DEFAULT 0;
ALTER TABLE claims ADD COLUMN first_curves TEXT NOT NULL DEFAULT '[]';
"""
