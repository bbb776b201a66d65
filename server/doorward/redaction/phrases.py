"""Masking a `Phrase`, which holds each of its parameters twice: in the English text and in the wording."""

from collections.abc import Mapping
from typing import Any

from doorward.words import ENGLISH, Phrase, Wording, render, with_wording


def outside_texts(wording: Wording) -> list[str]:
    """The parameters that are text, at any depth."""
    texts = []
    for value in [*wording.get("params", {}).values(), *wording.get("parts", ())]:
        if isinstance(value, str):
            texts.append(value)
        elif isinstance(value, dict):
            texts += outside_texts(value)  # type: ignore[arg-type]
    return texts


def masked_phrase(phrase: Phrase, changes: Mapping[str, str]) -> str:
    """`changes` has the masked form of the English text and of each parameter, where they need one.

    A secret may be known only by the words around it, which its parameter lacks. The masked wording then says more
    than the masked English, and is dropped.
    """
    if not changes or changes.keys().isdisjoint((phrase, *outside_texts(phrase.wording))):
        return phrase
    english = changes.get(phrase, str(phrase))
    wording = _masked_wording(phrase.wording, changes)
    # A translation may show a parameter that the English template leaves out or shortens.
    shows_every_parameter = all(text in english for text in outside_texts(wording))
    if shows_every_parameter and render(wording, ENGLISH) == english:
        return with_wording(english, wording)
    return english


def _masked_wording(wording: Wording, changes: Mapping[str, str]) -> Wording:
    def masked(value: Any) -> Any:
        if isinstance(value, dict):
            return _masked_wording(value, changes)  # type: ignore[arg-type]
        return changes.get(value, value)

    copy = wording.copy()
    if "params" in wording:
        copy["params"] = {name: masked(value) for name, value in wording["params"].items()}
    if "parts" in wording:
        copy["parts"] = [masked(part) for part in wording["parts"]]
    return copy
