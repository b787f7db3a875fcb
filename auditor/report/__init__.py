"""The report, the status, and comparisons of judges.

Each part of the report is one file in `sections`. `build` lists them and gathers their figures
and sentences in one dict, and `write` turns that dict into terminal text, a page, LaTeX and
notebook tables. `status` must start at once, so this file imports nothing.
"""
