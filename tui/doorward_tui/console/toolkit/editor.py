"""One line of typing, with the shell's editing keys. It may hold any text, since it is drawn through the sanitiser."""

from doorward_tui.console.toolkit.lines import Line, Span, fit, muted, width_of


class LineEditor:
    def __init__(self, text: str = "") -> None:
        self.text = text
        self._at = len(text)

    def insert(self, text: str) -> None:
        self.text = self.text[: self._at] + text + self.text[self._at :]
        self._at += len(text)

    def paste(self, text: str) -> None:
        self.insert(text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\n"))  # terminals paste a line end as CR

    def typed(self, name: str) -> None:
        at = self._at
        end = len(self.text)
        word = self.text[:at].rstrip().rfind(" ") + 1
        places = {"left": at - 1, "right": at + 1, "home": 0, "ctrl+a": 0, "end": end, "ctrl+e": end}
        # Each of these deletes what lies between the caret and that place.
        cuts = {"backspace": at - 1, "delete": at + 1, "ctrl+u": 0, "ctrl+k": end, "ctrl+w": word}
        if name in places:
            self._at = max(0, min(places[name], end))
        elif name in cuts:
            self._at, to = sorted((at, max(0, cuts[name])))
            self.text = self.text[: self._at] + self.text[to:]
        elif name == "space" or len(name) == 1:
            self.insert(" " if name == "space" else name)

    def draw(self, width: int, *, active: bool = True, secret: bool = False, example: str = "") -> Line:
        text = "•" * len(self.text) if secret else self.text
        if not active:
            return fit([Span(text) if text else Span(example, "example")], width)
        if not text:
            return fit([Span(example[:1] or " ", "caret"), Span(example[1:], "example")], width)
        before = text[max(0, self._at - width) : self._at]
        caret = Span(text[self._at : self._at + 1] or " ", "caret")
        while before and width_of([Span(before), caret]) > width - 2:
            before = before[1:]
        cut = muted("…" if len(before) < self._at else "")
        return fit([cut, Span(before), caret, Span(text[self._at + 1 :])], width)
