"""What the SDK offers only from a private module."""

from mcp.client._probe import negotiate_auto
from mcp.client._transport import Transport, TransportStreams
from mcp.shared._error_metadata import ErrorMetadata

__all__ = ["ErrorMetadata", "Transport", "TransportStreams", "negotiate_auto"]
