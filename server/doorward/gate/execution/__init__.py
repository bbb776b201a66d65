"""The gate's execution."""
