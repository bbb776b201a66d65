"""One line of input in the footer's place."""

from collections.abc import Callable

from doorward.words import _
from doorward_tui.console.toolkit.dialog import Dialog
from doorward_tui.console.toolkit.editor import LineEditor
from doorward_tui.console.toolkit.keys import Key
from doorward_tui.console.toolkit.lines import Line, Span, width_of
from doorward_tui.console.toolkit.view import Console


class InlinePrompt(Dialog[str]):
    IS_INLINE = True
    TAKES_TEXT = True

    def __init__(
        self, console: Console, label: str, text: str, verb: str, changed: Callable[[str], None] = lambda text: None
    ) -> None:
        super().__init__(console, "")
        self._label = Span(f"{label} ", "accent bold")
        self._verb = verb
        self._changed = changed
        self._editor = LineEditor(text)

    def draw(self, width: int, height: int) -> list[Line]:
        room = width - width_of([self._label])
        if self.is_on_phone:
            return [[self._label, *self._editor.draw(room)], self._hints("⌫")]
        hints = [Span(" "), *self._hints("esc")]
        return [[self._label, *self._editor.draw(room - width_of(hints)), *hints]]

    def _hints(self, leaving_key: str) -> Line:
        finish = [Span("enter ", "accent bold"), Span(self._verb)]
        return [*finish, Span(f"  {leaving_key} ", "accent bold"), Span(_("cancel"))]

    def redraw(self) -> None:
        self.console.redraw_footer()

    def key_map(self) -> list[Key]:
        return [
            Key("enter", "", "", lambda: self.finish(self._editor.text.strip())),
            self.leave_key(),
            Key("backspace", "", "", self.dismiss, when=not self._editor.text),
        ]

    def typed(self, name: str) -> None:
        self._editor.typed(name)
        self._changed(self._editor.text.strip())

    def pasted(self, text: str) -> None:
        self._editor.paste(text)
        self._changed(self._editor.text.strip())

    def dismiss(self) -> None:
        self._changed("")
        super().dismiss()
