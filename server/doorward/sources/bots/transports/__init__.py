"""The ways of reaching a bot."""
