"""The dashboard. It draws the panes that the report's sections make, and names no section.

`auditor.boards` fits the model and makes a board of panes, and `feed` gets boards from there or
from the cache. The other files draw, and load neither scipy nor any section.
"""
