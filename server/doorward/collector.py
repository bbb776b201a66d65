"""Keeps Python's garbage collector from holding the event loop.

A full collection visits every object in one step, at about a microsecond each. Objects that will last are therefore
frozen, which leaves them out of it. A frozen object is still freed with its last reference, unless it is in a cycle.
"""

import gc

_FEWEST_WORTH_FREEZING = 10_000
_MOST_BETWEEN_THAWS = 300_000
# The calls at work hold more objects than Python's own threshold, so it would visit them again and again for nothing.
_OBJECTS_BETWEEN_COLLECTIONS = 4000
# Fewer than Python's own, or an ended session would wait that much longer for a collection of the old objects.
_COLLECTIONS_BETWEEN_OLDER_ONES = 3


def prepare_for_calls() -> None:
    """For the end of start-up, whose objects are never freed."""
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS, _COLLECTIONS_BETWEEN_OLDER_ONES, _COLLECTIONS_BETWEEN_OLDER_ONES)


class Freezer:
    def __init__(self) -> None:
        self._frozen_since_thaw = 0

    def freeze_if_many(self) -> None:
        """For when thousands of tools or rules have been loaded."""
        gc.collect(1)  # only the young objects, which is quick
        count = len(gc.get_objects(2))
        if count < _FEWEST_WORTH_FREEZING:
            return
        self._frozen_since_thaw += count
        if self._frozen_since_thaw > _MOST_BETWEEN_THAWS:  # one long pause, or the cycles would pile up for ever
            gc.unfreeze()
            gc.collect()
            self._frozen_since_thaw = 0
        gc.freeze()
