"""The operator API: its messages and its client. Light enough for every command to import."""
