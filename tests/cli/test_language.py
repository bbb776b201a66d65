"""With a catalog, commands speak its language. This one marks each text, so that any that is missed stands out."""

import gettext
import json
import re

import pytest
from babel.messages.pofile import write_po

from doorward import words
from doorward_tui.cli.language import switch_language
from doorward_tui.cli.root import doorward
from scripts.translations import help_texts, template, update

LANGUAGE = "eo"  # no real catalog will have this name, which `words` remembers


@pytest.fixture(scope="module")
def catalogs(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(words, "CATALOGS", tmp_path_factory.mktemp("locale"))
        keys = template()
        catalog = update(LANGUAGE, keys)
        for message in catalog:
            if message.pluralizable:
                message.string = tuple(f"«{key}»" for key in message.id)
            elif message.id:
                message.string = f"«{message.id}»"
        with (words.CATALOGS / LANGUAGE / "LC_MESSAGES/doorward.po").open("wb") as file:
            write_po(file, catalog)
        update(LANGUAGE, keys)
        yield


@pytest.fixture
def marked(catalogs, monkeypatch):
    monkeypatch.setenv("LANGUAGE", "")  # so that it is put back
    domain = gettext.textdomain()
    switch_language(LANGUAGE)
    yield
    words.use_language(words.ENGLISH)
    gettext.textdomain(domain)


def unmarked(text):
    """The words outside all marks."""
    while "«" in text:
        text, count = re.subn("«[^«»]*»", " ", text)
        assert count, text
    return re.findall(r"[\w./:-]*\w", text)


def test_all_help_is_translated(fresh, marked):
    for line in {line for line, _text in help_texts(doorward, "doorward")} - {"doorward COMMAND"}:
        shown = fresh.ok(*line.split()[1:], "--help").stdout
        assert shown.startswith("«Usage:»")
        # After the usage and before a list of commands, whose help is cut short, only options' names are left.
        body = shown.split("\n\n", 1)[1].split("«Commands»")[0].split("«Console»")[0]
        body = re.sub(r"(?m)^  -.*?(  |$)|\[[^\]]*\]", "", body)
        assert unmarked(body) == [], line
    assert "«Print metrics for Prometheus" in fresh.ok("--help").stdout


def test_output_questions_and_errors_are_translated(cli, marked):
    assert unmarked(cli.ok("client", "scope", "ai").stdout) == []
    assert unmarked(cli.ok("pending").stdout) == []
    assert "«Did you mean" in cli.fails("client", "scope", "aii").replace("« ", "«")
    cli.ok("set", "read_only", "true")
    assert "for «15 minutes»?»" in cli.fails("set", "read_only", "false", "--for", "15m")
    assert "«'soon' is not a time." in cli.fails("history", "--since", "soon", status=2)


def test_what_the_daemon_says_is_translated(cli, daemon, marked):
    daemon.api.run("main", "get_group_list", {})
    assert "«List the bot's groups»" in cli.ok("history", "--limit", "1").stdout


@pytest.mark.parametrize("line", ["doctor", "client config ai --app codex"])
def test_json_stays_english(cli, marked, line):
    assert "«" in cli.run(*line.split()).output
    printed = cli.run(*line.split(), "--json").stdout
    assert json.loads(printed)
    assert "«" not in printed


@pytest.mark.parametrize(
    ("variables", "language"),
    [
        ({}, "en"),
        ({"LANG": "eo_XX.UTF-8"}, LANGUAGE),
        ({"LANG": "eo", "LC_ALL": "C"}, "en"),
        ({"LANG": "eo", "DOORWARD_LANG": "en"}, "en"),
        ({"LC_ALL": "en_GB.UTF-8", "DOORWARD_LANG": " EO"}, LANGUAGE),
        ({"LANG": "fr_FR.UTF-8"}, "en"),
    ],
)
def test_the_language_follows_the_environment_if_it_has_a_catalog(catalogs, monkeypatch, variables, language):
    for name in ("DOORWARD_LANG", "LC_ALL", "LC_MESSAGES", "LANG"):
        monkeypatch.setenv(name, variables.get(name, ""))
    assert words.language_of_environment() == language
