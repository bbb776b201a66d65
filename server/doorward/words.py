"""Operator-facing text, ready for translation with gettext. Text for models is plain English and stays out of here.

A process that shows text itself wraps it in `_` or `ngettext`. The daemon does not know its reader's language, so
it makes a `Phrase`: English text that also carries its key and parameters. Whoever shows it calls `translate`.
A key is the English template, with `{named}` places for the parameters.
"""

import gettext
import os
import re
import zlib
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import NotRequired, TypedDict

ENGLISH = "en"
CHINESE = "zh"
DOMAIN = "doorward"
CATALOGS = Path(__file__).with_name("locale")

_language = ENGLISH


class Wording(TypedDict):
    """How a phrase was made, as plain JSON. A parameter is outside text, a number or another wording."""

    key: str
    plural: NotRequired[str]  # the template for a `count` parameter other than 1
    params: NotRequired[dict[str, "str | int | float | Wording"]]
    parts: NotRequired[list["str | Wording"]]  # of a list; `key` is then the separator


class Phrase(str):
    """English text with its wording. Any string operation gives a plain `str`, which is shown as it is."""

    wording: Wording


def phrase(key: str, /, **params: str | int | float) -> Phrase:
    """`phrase("Mute {who} for {time}", who=name, time=describe_duration(60))`. The key must be a literal."""
    made = Phrase(key.format_map(params))
    made.wording = {"key": key}
    if params:
        made.wording["params"] = {
            name: value.wording if isinstance(value, Phrase) else value for name, value in params.items()
        }
    return made


def plural_phrase(one: str, many: str, count: int, /, **params: str | int | float) -> Phrase:
    """`plural_phrase("{count} day", "{count} days", 3)`."""
    made = phrase(one if count == 1 else many, count=count, **params)
    made.wording |= {"key": one, "plural": many}
    return made


def joined(separator: str, parts: Iterable[str]) -> Phrase:
    """As `separator.join(parts)`, and each part can still be translated."""
    listed = list(parts)
    made = Phrase(separator.join(listed))
    made.wording = {"key": separator, "parts": [part.wording if isinstance(part, Phrase) else part for part in listed]}
    return made


def with_wording(english: str, wording: Wording) -> Phrase:
    """A phrase that was stored or sent as its two halves."""
    made = Phrase(english)
    made.wording = wording
    return made


def render(wording: Wording, language: str | None = None, outside_text: Callable[[str], str] = str) -> str:
    """In `language`, or in this process's. Each parameter that is outside text goes through `outside_text`."""
    language = language or _language
    catalog = _catalog(language)

    def rendered(value: "str | int | float | Wording") -> str | int | float:
        if isinstance(value, dict):
            return render(value, language, outside_text)
        return outside_text(value) if isinstance(value, str) else value

    key = wording["key"]
    if "parts" in wording:
        separator = catalog.gettext(key) if key else ""  # gettext keeps a catalog's header under ""
        parts = [str(rendered(part)) for part in wording["parts"]]
        return spaced(parts) if separator == " " and language != ENGLISH else separator.join(parts)
    params = {name: rendered(value) for name, value in wording.get("params", {}).items()}
    if "plural" in wording:
        return catalog.ngettext(key, wording["plural"], int(params["count"])).format_map(params)
    return catalog.gettext(key).format_map(params)


def spaced(texts: Iterable[str]) -> str:
    """As `" ".join(texts)`, but a full-width stop brings its own space."""
    whole = ""
    for index, text in enumerate(texts):
        if index and not whole.endswith(("。", "？", "！")):
            whole += " "
        whole += text
    return whole


def translate(text: str, language: str | None = None) -> str:
    """A phrase in `language`, or in this process's. Any other text is returned as it is."""
    if isinstance(text, Phrase) and (language or _language) != ENGLISH:
        return render(text.wording, language)
    return text


def _(text: str) -> str:
    return _catalog(_language).gettext(text)


def ngettext(one: str, many: str, count: int) -> str:
    return _catalog(_language).ngettext(one, many, count)


def current_language() -> str:
    return _language


def translated_languages() -> list[str]:
    return sorted(catalog.parts[-3] for catalog in CATALOGS.glob(f"*/LC_MESSAGES/{DOMAIN}.po"))


def translated_words(key: str) -> str:
    """The fixed words of a template in every other language."""
    templates = (_catalog(language).gettext(key) for language in translated_languages())
    return " ".join(re.sub(r"\{.*?\}", " ", template) for template in templates if template != key)


def catalogs_checksum() -> int:
    """It changes with any translation."""
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(CATALOGS.glob(f"*/LC_MESSAGES/{DOMAIN}.mo"))))


def language_of_environment() -> str:
    """The language that DOORWARD_LANG names, or else the locale. English if there is no catalog for it."""
    for variable in ("DOORWARD_LANG", "LC_ALL", "LC_MESSAGES", "LANG"):
        locale = os.environ.get(variable, "").strip()
        if locale:
            language = locale[:2].lower()  # "zh" of "zh_CN.UTF-8"
            return language if (CATALOGS / language / "LC_MESSAGES" / f"{DOMAIN}.mo").is_file() else ENGLISH
    return ENGLISH


def use_language(language: str) -> None:
    global _language
    _language = language
    os.environ["DOORWARD_LANG"] = language  # a process that this one starts, such as the daemon, may report a failure


@cache
def _catalog(language: str) -> gettext.NullTranslations:
    if language == ENGLISH:
        return gettext.NullTranslations()
    return gettext.translation(DOMAIN, CATALOGS, [language], fallback=True)
