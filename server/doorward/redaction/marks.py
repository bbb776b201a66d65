"""What stands in for something masked or cut."""

from typing import Any

from doorward.redaction.survey import survey

REDACTED = "[REDACTED]"
TRUNCATED = "[truncated]"
TRUNCATED_KEY = "_mcp_truncated"
MARKS = (REDACTED, TRUNCATED, TRUNCATED_KEY)

# A URI cannot hold square brackets, and its host cannot hold them even when they are escaped.
REDACTED_IN_URI = "%5BREDACTED%5D"
REDACTED_HOST = "redacted.invalid"


def holds_mark(value: Any) -> bool:
    """Whether any text or key in a JSON value shows that something was masked or cut."""
    keys, texts, _ = survey(value)
    joined = "\n".join(keys | texts)
    return any(mark in joined for mark in (*MARKS, REDACTED_IN_URI, REDACTED_HOST))
