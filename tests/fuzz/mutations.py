"""Strategies that damage a valid sample, and how many examples a fuzzer runs."""

import copy
import json
import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

fuzzing = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "30")),
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
fuzzing_a_daemon = settings(fuzzing, max_examples=fuzzing.max_examples // 6)  # where an example takes many calls

HALF_AN_EMOJI = "\ud83d"
ODD_TEXTS = ["", " ", "\0", "\n", "\x1b[2J", "\u3000", "\u00a0 \u00a0", HALF_AN_EMOJI, "好😀", "²", "9" * 5000]
ODD_TEXTS += ["'", '"', "\\", "~\0", "~x", "${", "[", "]", ":", "http://[", "{0}", "' '", "\x1c \x1c"]
ODD_NUMBERS = [0, -1, 1.5, 2**63, -(2**63) + 1, 10**400, 1e308, float("inf"), float("nan")]
ODD_VALUES = st.sampled_from([None, True, False, [], {}, [[]], [None], [HALF_AN_EMOJI], *ODD_NUMBERS, *ODD_TEXTS])
_ODD_BYTES = [b"", b"\xff", b"\xef\xbb\xbf", b"\0", b"\r", b"\\ud83d", b"e999", b"9" * 5000, b"[" * 2000, b"/*", b"\\u"]
_ODD_BYTES += [bytes([sign]) for sign in b"{}[]\",:\\'-.0 "]


def _places(value):
    """Each container within `value`, with each of its keys or indexes."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


@st.composite
def changed_values(draw, samples):
    """One of the JSON samples, with up to three of its fields replaced, extended, renamed or removed."""
    root = copy.deepcopy(draw(st.sampled_from(samples)))
    for _ in range(draw(st.integers(1, 3))):
        places = list(_places(root))
        if not places:
            break
        container, key = places[draw(st.integers(0, len(places) - 1))]
        change = draw(st.sampled_from(["replace", "replace", "extend", "rename", "remove"]))
        if change == "remove":
            del container[key]
        elif change == "rename" and isinstance(container, dict):
            container[draw(st.sampled_from(ODD_TEXTS))] = container.pop(key)
        elif change == "extend" and isinstance(container[key], str):
            container[key] = draw(changed_texts(container[key], ODD_TEXTS))
        else:
            container[key] = copy.deepcopy(draw(ODD_VALUES))
    return root


@st.composite
def changed_texts(draw, text, pieces):
    """`text`, a string or bytes, with one of `pieces` spliced in at one or two places."""
    for _ in range(draw(st.integers(1, 2))):
        start = draw(st.integers(0, len(text)))
        end = start + draw(st.sampled_from([0, 0, 1, 3, len(text)]))
        text = text[:start] + draw(st.sampled_from(pieces)) + text[end:]
    return text


def changed_bytes(data):
    return changed_texts(data, _ODD_BYTES)


def changed_json(samples):
    """As bytes: either well formed with odd values, or with its very syntax damaged."""
    odd = changed_values(samples).map(_encode)
    return st.one_of(odd, st.sampled_from(samples).map(_encode).flatmap(changed_bytes))


def _encode(value):
    return json.dumps(value).replace("Infinity", "1e999").encode()
