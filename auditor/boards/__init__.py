"""The panes of the dashboard: fitted in a process of their own, and kept in the file."""
