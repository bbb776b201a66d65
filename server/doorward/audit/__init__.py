"""The record: an append-only, hash-chained history of calls and events."""

from doorward.audit.entries import Call, Step
from doorward.audit.record import Record

__all__ = ["Call", "Record", "Step"]
