"""The gate's policy."""
