"""Freezing leaves lasting objects out of collections, and does not let garbage pile up for ever."""

import subprocess
import sys

SCRIPT = """
import gc, weakref
from doorward.collector import Freezer

class Cycle:
    def __init__(self):
        self.itself = self

freezer, first = Freezer(), None
for _ in range(8):
    config = [Cycle() for _ in range(50_000)]
    first = first or weakref.ref(config[0])
    freezer.freeze_if_many()
    assert len(gc.get_objects()) < 1000
assert first() is None
"""


def test_what_is_frozen_is_not_scanned_and_is_collected_in_the_end():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)  # this process's collector must stay as it is
