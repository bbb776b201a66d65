import re
import shlex
import tomllib
from pathlib import Path

import click
import pytest

from doorward.config.parse import parse_config
from doorward_tui.cli.root import doorward
from scripts.reference import pages

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def test_the_reference_is_up_to_date():
    stale = [path.name for path, text in pages().items() if path.read_text(encoding="utf-8") != text]
    assert stale == [], "run scripts/reference"


def blocks(page, languages):
    return re.findall(rf"```(?:{languages})\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    """The words after `doorward` in each example, up to a pipe, a redirection or an upstream's own command."""
    for block in blocks(page, "sh|console"):
        for line in re.findall(r"^(?:\$ )?doorward (.*?)(?: (?:\||>>|--) .*)?$", block, re.MULTILINE):
            yield shlex.split(line, comments=True)


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


@pytest.mark.parametrize("readme", ["README.md", "README.zh-CN.md"])
def test_the_readme_leads_to_every_guide_and_reference_page(readme):
    text = (ROOT / readme).read_text(encoding="utf-8")
    manual = [*ROOT.glob("docs/guides/*.md"), *ROOT.glob("docs/reference/*.md")]
    assert [page.name for page in manual if f"({page.relative_to(ROOT)})" not in text] == []


def test_every_example_uses_commands_and_options_that_exist():
    examples = [words for page in PAGES for words in commands(page)]
    assert len(examples) > 100
    for words in examples:
        command, rest = doorward, list(words)
        while isinstance(command, click.Group) and rest:
            command = command.get_command(click.Context(command), rest.pop(0))
        assert command, words
        options = {name for parameter in (*doorward.params, *command.params) for name in parameter.opts}
        assert {word for word in rest if word.startswith("--")} <= options, words


def test_every_toml_example_is_a_valid_config():
    """An example shows only its own keys, so it is given the sources and clients that the manual speaks of."""
    examples = [block for page in PAGES for block in blocks(page, "toml")]
    assert len(examples) > 10
    for example in examples:
        config = tomllib.loads(example)
        config.setdefault("bots", {}).setdefault("main", {}).setdefault("url", "ws://127.0.0.1:3001")
        config["clients"] = {"cursor": {}, "moderator": {}} | config.get("clients", {})
        for upstream in config.setdefault("upstreams", {"shell": {}}).values():
            if "url" not in upstream:
                upstream.setdefault("command", "server")
        assert len(parse_config(config).rules) == len(config.get("rules", [])), example


@pytest.mark.parametrize("name", ["bot", "coding-agent"])
def test_both_languages_of_a_walkthrough_take_the_same_steps(name):
    english, chinese = (ROOT / f"docs/walkthroughs/{name}{suffix}.md" for suffix in ("", ".zh-CN"))
    assert [words[:2] for words in commands(english)] == [words[:2] for words in commands(chinese)]
