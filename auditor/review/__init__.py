"""The label log and the people who write it: serving cases, undo, adjudication and packs."""
