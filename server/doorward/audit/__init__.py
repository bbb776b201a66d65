"""The record: an append-only, hash-chained history of calls and events."""

from doorward.audit.entries import RecordedCall, Step
from doorward.audit.record import Record

__all__ = ["Record", "RecordedCall", "Step"]
