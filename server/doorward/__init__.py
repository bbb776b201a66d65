"""Doorward guards what AI clients do to chat bots and to other MCP servers."""

__version__ = "0.2.0"
