"""The record: an append-only, hash-chained history of calls and events.

`record` is all that other packages use. Behind it, `chain` appends `entries` to the `database`, `disk` syncs them and
watches the free space, `search` reads them back, `totals` counts them, and `verification`, `retention` and `export`
do what they say.
This package decides nothing about a call and redacts nothing: it stores what it is given, or says why it cannot.
"""

from doorward.audit.disk import LowOnSpace
from doorward.audit.entries import UNFINISHED, CallStep, RecordedCall, Step
from doorward.audit.record import Record

__all__ = ["UNFINISHED", "CallStep", "LowOnSpace", "Record", "RecordedCall", "Step"]
