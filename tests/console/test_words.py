"""A catalog must be able to translate the console with no change of code."""

import ast
import re
from pathlib import Path

import pytest

import doorward_tui.console
from doorward import words
from tests.console.person import console

MODULES = {path: ast.parse(path.read_text()) for path in Path(doorward_tui.console.__file__).parent.rglob("*.py")}
PROSE = re.compile(r"\b[A-Z][a-z]+ [a-z]+|[a-z]+ [a-z]+[.?…]$")
FOR_THE_CALLER = {"Cancelled in the workbench."}


def translations(tree):
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [call for call in calls if getattr(call.func, "id", "") in ("_", "ngettext")]


def test_keys_are_literal_and_none_is_translated_at_import():
    for path, tree in MODULES.items():
        functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
        in_bodies = {call for function in functions for line in function.body for call in translations(line)}
        for call in translations(tree):
            assert call in in_bodies, (path.name, call.lineno)
            assert all(isinstance(key, ast.Constant) for key in call.args[:2]), (path.name, call.lineno)


def test_no_sentence_is_left_out():
    for path, tree in MODULES.items():
        excused = {key for call in translations(tree) for key in call.args}
        excused |= {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}  # docstrings
        texts = {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in excused}
        assert not {text for text in texts - FOR_THE_CALLER if isinstance(text, str) and PROSE.search(text)}, path.name


class WideCatalog:
    """Turns each letter outside a {place} into a Chinese character."""

    def gettext(self, text):
        return re.sub(r"(\{.*?\})|[A-Za-z]", lambda found: found[1] or chr(0x4E00 + ord(found[0])), text)

    def ngettext(self, one, many, count):
        return self.gettext(many)


@pytest.mark.anyio
async def test_a_change_of_language_leaves_no_english_on_screen(scene, monkeypatch):
    names = {"doorward", "ai", "main", "http", "mcp", "enabled", "read", "only", "allow", "dangerous", "true", "false"}
    keys = {"enter", "esc", "space", "tab", "ctrl", "pgdn", "pgup"}
    async with console(scene.daemon, (120, 35)) as person:
        await person.sees("Nothing is waiting")
        monkeypatch.setattr(words, "_catalog", lambda language: WideCatalog())
        monkeypatch.setattr(words, "_language", "zh")
        for presses in ("2", "c", "escape 5", "n", "escape ?"):
            await person.press(presses)
            await person.pilot.pause()
            english = set(re.findall(r"(?<!\\)\b[a-z]{2,}", person.screen.lower().replace("_", " "), re.ASCII))
            assert english <= names | keys, person.screen
