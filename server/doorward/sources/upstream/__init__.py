"""Other MCP servers as sources. It starts or reaches each one, offers the tools that the operator has trusted, and
sends calls. An upstream is not believed: whatever it sends is bounded, and it cannot ask anything of a client.

- `source`: one upstream as the gate sees it; start here
- `connection/`: keeps it running and speaks MCP to it
- `tools/`: its tool definitions, their schemas and the operator's trust
- `calls/`: one call, its card and its result
- `marks/`: masked values that a client can hand back, and what it last read
- `launch`: its command or URL, and the secrets in them
- `importing`: reads servers from an AI app's config
"""

from doorward.sources.upstream.calls.targets import may_have_targets
from doorward.sources.upstream.source import UpstreamSource
from doorward.sources.upstream.tools.pins import PinnedParameters

__all__ = ["PinnedParameters", "UpstreamSource", "may_have_targets"]
