import sys

import pytest

from doorward_tui.cli.output import TextTable, width_of


@pytest.fixture
def shown(capsys, monkeypatch):
    """The lines that a row takes on a terminal where its last column has 30 cells."""

    def lines_of(text, *, wraps=True, is_terminal=True):
        monkeypatch.setenv("COLUMNS", "34")
        monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
        TextTable(["ID", "WHAT"], wraps=wraps).print([["7", text]])
        return capsys.readouterr().out.splitlines()[1:]

    return lines_of


def test_a_call_that_fits_takes_one_line(shown):
    assert shown("x" * 30) == ["7   " + "x" * 30]


def test_a_long_call_still_says_who_decided_it(shown):
    assert shown('Send a message to "示例开发群" (30001) [by operator:lin]') == [
        '7   Send a message to "示例开发群"',
        "    (30001) [by operator:lin]",
    ]


@pytest.mark.parametrize("folder", ["deep/", "目录/", "a b/"])
def test_a_very_long_call_keeps_its_start_and_its_end(shown, folder):
    first, second = shown(f"write_file on files: /{folder * 500}notes.md")
    assert first.startswith("7   write_file on files:")
    assert second.startswith("    …") and second.endswith("/notes.md")
    assert max(width_of(first), width_of(second)) <= 34


def test_other_tables_cut_the_end(shown):
    assert shown("字" * 40, wraps=False) == ["7   " + "字" * 14 + "…"]


def test_a_pipe_gets_the_whole_row_on_one_line(shown):
    assert shown("word " * 40 + "end", is_terminal=False) == ["7   " + "word " * 40 + "end"]
