"""Votes and labels that were made elsewhere: in rows, in tables of their own, or in sheets."""
