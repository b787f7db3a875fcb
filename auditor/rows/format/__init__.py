"""The row format that imports read and exports write: its columns, fields and limits."""
