"""config.toml: what it may hold (`model`), how a fault is named (`parse`) and how it is read and edited (`file`).

`unsaved` keeps the tightenings that the file could not take. What a config permits, and whether its lists and rules
name real tools, is the gate's business (`gate/policy/`).
"""
