"""The console's looks. Text is marked with tones, such as "bold warn", and a look turns those into styles."""

from functools import cache

from rich.style import Style
from textual.theme import Theme

# Each is one of xterm's 256 colours, so a terminal without true colour shows the same.
_COLOURS = {
    "dark": {
        "text": "#dadada", "muted": "#949494", "faint": "#585858", "page": "#1c1c1c", "bar": "#303030",
        "selected": "#3a3a3a", "accent": "#87afd7", "good": "#87af87", "warn": "#d7af5f", "bad": "#ff8787",
    },
    "light": {
        "text": "#262626", "muted": "#626262", "faint": "#b2b2b2", "page": "#ffffff", "bar": "#eeeeee",
        "selected": "#dadada", "accent": "#005f87", "good": "#005f00", "warn": "#875f00", "bad": "#af0000",
    },
}  # fmt: skip
_SHAPES = {
    "bold": "bold", "badge": "bold reverse", "caret": "reverse", "escape": "underline", "secret": "reverse",
    "here": "bold reverse",
}  # fmt: skip
PLAIN = "ansi-dark"  # Textual's theme in the terminal's own colours, for NO_COLOR

THEMES = [
    Theme(
        name,
        primary=colours["accent"],
        secondary=colours["faint"],
        foreground=colours["text"],
        background=colours["page"],
        warning=colours["warn"],
        error=colours["bad"],
        dark=name == "dark",
        variables={"primary": colours["accent"], "secondary": colours["faint"], "title": colours["muted"]},
    )
    for name, colours in _COLOURS.items()
]


def _tones(look: str) -> dict[str, str]:
    if look not in _COLOURS:
        return {
            **_SHAPES,
            "selected": "reverse",
            "faint": "dim",
            "example": "dim",
            "dimmed": "dim",
            "entry": "underline",
        }
    colour = _COLOURS[look]
    return {
        **colour,
        **_SHAPES,
        "page": f"{colour['text']} on {colour['page']}",
        "bar": f"on {colour['bar']}",
        "example": colour["muted"],
        "here": f"bold {colour['accent']} on {colour['page']}",
        "entry": f"on {colour['bar']}",
        "selected": f"on {colour['selected']}",
        "escape": f"underline {colour['warn']}",
        "secret": f"reverse {colour['bad']}",
        "dimmed": f"not bold not reverse {colour['faint']} on {colour['page']}",
    }


@cache
def style_of(look: str, tones: str) -> Style:
    known = _tones(look)
    return Style.combine(Style.parse(known.get(tone, "none")) for tone in ["page", *tones.split()])
