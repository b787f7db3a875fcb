"""The SQLite file: records, migrations and queries. The only package with SQL."""

VERSION = "0.2.0"  # of cot-audit. It is here because reading the package's metadata is slow.
