"""The command as a process: what it loads, and how it treats pipes, options and completion."""

import os
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

from doorward_tui.cli.root import doorward
from tests.support.daemon import DOORWARD

HEAVY = {"mcp", "pydantic", "pydantic_core", "textual", "rich"}


def loaded_by(daemon, *arguments):
    command = [sys.executable, "-X", "importtime", DOORWARD, *arguments]
    finished = subprocess.run(command, env=daemon.env, input="", capture_output=True, text=True, check=True)
    return set(re.findall(r"(?m)^import time:.*\| +(\w+)", finished.stderr))


def every_command(command=doorward, line=()):
    yield line
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from every_command(command.get_command(context, name), (*line, name))


@pytest.mark.parametrize("line", ["--help", "history", "doctor"])  # the help loads every command's module
def test_operator_commands_load_nothing_heavy(daemon, line):
    daemon.paths.config.chmod(0o600)
    loaded = loaded_by(daemon, line)
    assert "httpx" in loaded
    assert not loaded & HEAVY


def test_the_bridge_loads_not_even_httpx(daemon):
    loaded = loaded_by(daemon, "mcp", "--client", "ai")
    assert "click" in loaded
    assert not loaded & {*HEAVY, "httpx"}


def test_a_command_runs_with_the_garbage_collector_on(fresh):
    """It is off while modules load. Left off, `serve` and the console would grow without end."""
    script = "import atexit, gc, doorward_tui.cli as cli; atexit.register(lambda: print(gc.isenabled())); cli.main()"
    command = [sys.executable, "-c", script, "--data-dir", fresh.paths.root, "status", "--short"]
    assert subprocess.check_output(command, text=True).splitlines() == ["doorward: stopped", "True"]


def test_every_command_has_help_and_is_in_the_manual(fresh):
    manual = (Path(__file__).parents[2] / "docs/reference/commands.md").read_text()
    for line in every_command():
        assert "--data-dir" in fresh.ok(*line, "--help").stdout
        assert f"`{' '.join(line)}" in manual


def test_shared_options_work_before_between_and_after(cli):
    printed = {cli.ok(*line.split()).stdout for line in ("--json grant list", "grant --json list", "grant list --json")}
    assert printed == {"[]\n"}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("histroy", "Did you mean history?"),
        ("set read_only maybe", "not a valid boolean"),
        ("set read_only false --for 15", "not a duration"),
        ("set read_only true --for 15m", "loosening only"),
        ("history --since yesterdy", "not a time"),
        ("policy explain ai get_status {", "not JSON"),
        ("policy explain ai get_status []", "JSON object"),
        ('call get_status {"a":NaN}', "not JSON"),
        ("history --search \udcc4\udce3", "not UTF-8"),
        ("approve 1 --uses 3", "Add --grant"),
        ("approve 1 --skip 0", "not a row"),
        ("bot add main", "URL"),
        ("client add ai --tools ,", "at least one"),
        ("upstream trust notes --tier read_note", "TOOL=TIER"),
        ("status --data-dir=", "empty"),
    ],
)
def test_wrong_usage_exits_2_with_the_cause(fresh, line, cause):
    assert cause in fresh.fails(*line.split(), status=2)
    assert not fresh.paths.root.exists()


def test_the_console_says_that_it_needs_a_terminal(fresh):
    assert "ssh -t" in fresh.fails()


def test_a_closed_pipe_gives_no_traceback(daemon):
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [DOORWARD, "audit", "export"]
    finished = subprocess.run(command, env=daemon.env, stdout=write_end, stderr=subprocess.PIPE, check=False)
    os.close(write_end)
    assert finished.stderr == b""


def test_bash_completes_commands_and_names(daemon):
    script = """eval "$(doorward completion bash)"
    try() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); COMPREPLY=(); _doorward_completion doorward; echo $COMPREPLY; }
    try doorward hist; try doorward client rotate a"""
    env = {**daemon.env, "PATH": f"{Path(DOORWARD).parent}:{os.environ['PATH']}"}
    assert subprocess.check_output(["bash", "-c", script], env=env, text=True).split() == ["history", "ai"]
