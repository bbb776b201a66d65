"""The gate's approval."""
