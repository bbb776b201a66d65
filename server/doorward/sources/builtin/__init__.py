"""Doorward's own tools. They show a client only what is its own, and change nothing that they read."""

from doorward.sources.builtin.source import BUILTIN_TOOLS, BuiltinSource

__all__ = ["BUILTIN_TOOLS", "BuiltinSource"]
