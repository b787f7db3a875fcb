"""An export in steps: `records` reads the audit, `anonymizing` replaces names, `shapes` makes
rows, and `exporter` writes them.
"""
