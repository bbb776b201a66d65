"""The operator API: HTTP on a private Unix socket."""
