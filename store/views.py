"""The documented views of the first format, for sqlite-utils and Datasette."""

FIRST_VIEWS = ""
