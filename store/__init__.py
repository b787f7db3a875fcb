"""The SQLite file: records, migrations and queries. The only package with SQL."""
