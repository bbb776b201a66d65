"""The operations that a client can ask of a bot."""
