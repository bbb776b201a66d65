"""The operator's own calls, and saved requests."""

from typing_extensions import TypedDict

from doorward.api.messages.approvals import Card
from doorward.api.messages.basics import JsonObject, Tier


class WorkbenchTool(TypedDict):
    source: str
    tool: str
    tier: Tier
    description: str
    schema: JsonObject


class WorkbenchResult(TypedDict):
    """A call that needs confirmation gives its card: approve that, then run the same call again."""

    is_error: bool
    body: JsonObject
    card: Card | None


class SavedRequest(TypedDict):
    id: str
    author: str  # a client's name, or "operator"
    name: str
    favourite: bool
    source: str
    tool: str
    arguments: JsonObject
    saved_at: float
