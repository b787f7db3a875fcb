"""The steps of an export: `records` reads the audit, `aliases` replaces names, `layouts` makes
rows, and `jsonl`, `parquet` or `formats.csv_writer` writes them.
"""
