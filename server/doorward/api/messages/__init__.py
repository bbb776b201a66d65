"""What the daemon and the operator's side say to each other: plain JSON, with one module for each topic.

Every text here may come from a client, a chat, a log or an upstream: show it only through the sanitiser.
A field named `*_at` is Unix time; one named `time` is ISO 8601 in UTC.
`TypedDict` comes from typing_extensions because before Python 3.12, pydantic can check no other.
"""

from doorward.api.messages.approvals import (
    Approval,
    Card,
    CardField,
    CardRow,
    GrantTerms,
)
from doorward.api.messages.basics import (
    SWITCHES,
    TIERS,
    JsonObject,
    Switch,
    Tier,
    Topic,
)
from doorward.api.messages.history import (
    Absence,
    HistoryDetail,
    HistoryQuery,
    HistoryRow,
    HistoryStep,
    Kind,
    LogLine,
    LogTail,
    Outcome,
    Verification,
)
from doorward.api.messages.permissions import (
    ClientInfo,
    ClientScope,
    Explanation,
    Grant,
    IssuedToken,
    Permissions,
    Rule,
    TokenInfo,
    ToolAccess,
)
from doorward.api.messages.sources import (
    BotSetup,
    Imported,
    SourceAdded,
    ToolReview,
    TrustedTool,
    UpstreamReview,
    UpstreamSetup,
)
from doorward.api.messages.status import (
    Alert,
    SourceStatus,
    Status,
)
from doorward.api.messages.workbench import (
    SavedRequest,
    WorkbenchResult,
    WorkbenchTool,
)

__all__ = [
    "SWITCHES",
    "TIERS",
    "Absence",
    "Alert",
    "Approval",
    "BotSetup",
    "Card",
    "CardField",
    "CardRow",
    "ClientInfo",
    "ClientScope",
    "Explanation",
    "Grant",
    "GrantTerms",
    "HistoryDetail",
    "HistoryQuery",
    "HistoryRow",
    "HistoryStep",
    "Imported",
    "IssuedToken",
    "JsonObject",
    "Kind",
    "LogLine",
    "LogTail",
    "Outcome",
    "Permissions",
    "Rule",
    "SavedRequest",
    "SourceAdded",
    "SourceStatus",
    "Status",
    "Switch",
    "Tier",
    "TokenInfo",
    "ToolAccess",
    "ToolReview",
    "Topic",
    "TrustedTool",
    "UpstreamReview",
    "UpstreamSetup",
    "Verification",
    "WorkbenchResult",
    "WorkbenchTool",
]
