"""Votes and labels that were made elsewhere: in rows, in tables of their own, or in sheets.

`columns` understands a table's headers, and `table_rows` turns each of its rows into a listed vote
or label, which `listed` reads. `writer` stores them, with the help of `scores`, `random_sample` and
`filled_sheets`, which reads the verdicts that were typed into an export.
"""
