"""Finds which detectors may have a candidate in a text, and in which of its lines.

Hyperscan looks for all the detectors' cues at once, and is the only thing that reads most of a text. It is not given
the triggers themselves: it would take half a second and 35 MB to compile them, and ten times as long over a text.
RE2 alone is no match for it either, since it builds its states as a text needs them, and each new text needs more.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import hyperscan
import re2

from doorward.redaction.cue_database import compile_cues
from doorward.redaction.detectors.detector import Detector, Window

# Hyperscan reads bytes and RE2 characters. To RE2 a vertical tab is no blank, and the other two are cases of s and k.
_READ_DIFFERENTLY = (r"\x0b", "\u017f", "\u212a")

# No trigger goes on past such a line break. The one that takes blank lines ends in a comma or a closing bracket.
WINDOW_END = re.compile(rb"\n(?=[ \t]*+[^\s,)\]\\])")
_SMALLEST_WINDOW = 4096
_LONGEST_LINE = 512  # a longer one makes two windows one
_MOST_WINDOWS = 48  # a thread gives up the interpreter lock for each, and has to wait for it again
_DFA_BYTES = 16 << 20


class TriggerSet:
    """Tries several triggers in one pass. It is compiled at its first use."""

    def __init__(self, detectors: Sequence[Detector]) -> None:
        self.detectors = detectors

    def triggered(self, data: bytes) -> list[Detector]:
        return [self.detectors[index] for index in self.compiled.Match(data) or ()]

    @cached_property
    def compiled(self) -> Any:
        options = re2.Options()
        options.max_mem = _DFA_BYTES
        triggers = re2.Set.SearchSet(options)
        for detector in self.detectors:
            triggers.Add(detector.trigger)
        triggers.Compile()
        return triggers


class Prefilter:
    """Never changes once built, so threads share it freely."""

    def __init__(
        self,
        groups: Sequence[Sequence[Detector]],
        signs: Sequence[str] = (),
        compiler: Callable[[Sequence[bytes]], hyperscan.Database] = compile_cues,
    ) -> None:
        """A cue stands for its whole group, which RE2 then tells apart. `signs` are looked for in the same pass."""
        self._groups_of: list[Sequence[TriggerSet]] = []  # by the number of a cue
        cues: list[str] = []
        for group in groups:
            own = sorted({cue for detector in group for cue in detector.all_cues})
            cues += own
            self._groups_of += [[TriggerSet(group)]] * len(own)
        every_group = list(dict.fromkeys(chain.from_iterable(self._groups_of)))
        self._groups_of += [every_group] * len(_READ_DIFFERENTLY) + [[]] * len(signs)
        cues += *_READ_DIFFERENTLY, *signs
        self._first_sign = len(cues) - len(signs)
        self._database = compiler([cue.encode() for cue in cues])
        self._idle_scratches: list[hyperscan.Scratch] = []  # each scan that is under way needs one of its own

    def cues_in(self, data: bytes) -> list[int]:
        """Their numbers. If there are none, `data` has no candidate and no sign."""
        found: list[int] = []
        try:
            scratch = self._idle_scratches.pop()
        except IndexError:
            scratch = hyperscan.Scratch(self._database)
        self._database.scan(data, _note_cue, 0, found, scratch)
        self._idle_scratches.append(scratch)
        return found

    def add_windows(self, data: bytes, ends: Sequence[int], found: dict[Detector, list[Window]]) -> bool:
        """Gives each detector the windows in which it may have a candidate. True if any has a sign."""
        has_sign = False
        taken_whole: set[TriggerSet] = set()
        for start, end in pairwise((0, *ends)):
            part = data[start:end]
            numbers = self.cues_in(part)
            if not numbers:
                continue
            has_sign = has_sign or max(numbers) >= self._first_sign
            for detector in self._cued(part, numbers, taken_whole):
                own = found.setdefault(detector, [])
                if own and own[-1][1] == start:
                    own[-1] = own[-1][0], end
                else:
                    own.append((start, end))
        return has_sign

    def _cued(self, part: bytes, numbers: list[int], taken_whole: set[TriggerSet]) -> Iterator[Detector]:
        for group in {group for number in numbers for group in self._groups_of[number]}:
            detectors = group.detectors
            if len(detectors) > 1 and group not in taken_whole:
                detectors = group.triggered(part)
                # Telling them apart saves little in such a text, and would have RE2 build the most states.
                if 2 * len(detectors) >= len(group.detectors):
                    taken_whole.add(group)
            yield from detectors


def window_ends(data: bytes) -> list[int]:
    """Parts all of `data` into runs of whole lines."""
    size = max(_SMALLEST_WINDOW, len(data) // _MOST_WINDOWS)
    line_breaks = [WINDOW_END.search(data, at, at + _LONGEST_LINE) for at in range(size, len(data), size)]
    return [*map(re.Match.end, filter(None, line_breaks)), len(data)]


def _note_cue(number: int, start: int, end: int, flags: int, found: Any) -> None:
    found.append(number)
