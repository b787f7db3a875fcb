"""An export in steps: `records` reads the audit, `lending` adds labels from runs that are left
out, `anonymizing` replaces names, `shapes` makes rows, and `exporter` writes them.
"""
