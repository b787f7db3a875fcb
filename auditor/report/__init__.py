"""Builds the report, the status and comparisons, as the plain dicts that `types` describes.

`build` gathers the sections, and `findings`, `notes` and `methods` put them into words.
Nothing here draws: that is `auditor.report.write`.
"""
