"""The benchmarks leave out no tool, command or panel."""

from contextlib import ExitStack

import click

from doorward.sources.bots.catalog.tools import BOT_TOOLS
from doorward_tui.cli.root import doorward
from doorward_tui.console.app import panel_entries
from tests.bench import commands, console_views, tools


def command_names(group, above=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from command_names(command, f"{above}{name} ")
        else:
            yield above + name


def test_the_benchmark_of_tools_can_call_every_tool():
    with ExitStack() as stack:
        site = tools.Site(stack, scale=0)
        client = site.clients["http"]
        called = set()
        for make_call in site.cases.values():
            tool, arguments = make_call()
            client.run(tool, arguments)
            called.add(tool)
        listed = {tool["name"] for tool in client.run("tools/list")["tools"]}
    assert called >= listed >= {tool.name for tool in BOT_TOOLS}


def test_every_command_is_in_the_benchmark_of_commands():
    lines = [*commands.QUICK, *commands.CHANGING, *commands.SIGNING_IN, *commands.ONCE, *commands.NOT_HERE]
    missing = [name for name in command_names(doorward) if not any(f"{line} ".startswith(f"{name} ") for line in lines)]
    assert missing == []


def test_every_panel_is_in_the_benchmark_of_views():
    timed = {step.keys for step in console_views.WITH_NO_CARD if step.name}
    assert timed >= {str(number) for number, _ in enumerate(panel_entries(), 1)}
