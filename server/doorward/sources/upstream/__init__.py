"""Other MCP servers as sources: started, watched, pinned and called."""

from doorward.sources.upstream.pins import PinnedParameters
from doorward.sources.upstream.source import UpstreamSource

__all__ = ["PinnedParameters", "UpstreamSource"]
