"""Rows as files hold them: their `format`, `importing` them and `exporting` them."""
