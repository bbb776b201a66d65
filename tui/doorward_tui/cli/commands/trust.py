"""`doorward upstream trust`."""

from typing import cast

import click

from doorward.api.messages import TIERS, Tier, ToolReview, TrustedTool, UpstreamReview
from doorward.errors import InvalidInput, suggestion
from doorward_tui.cli.advice import name_next_step
from doorward_tui.cli.commands.sources import require_source
from doorward_tui.cli.connection import any_daemon
from doorward_tui.cli.options import Subcommand, has_terminal, shared_options
from doorward_tui.cli.output import counted, report, say, say_quoted
from doorward_tui.cli.parameters import ParsedValue, configured
from doorward_tui.cli.questions import confirm
from doorward_tui.text.sanitiser import one_line

_NOT_OFFERED = "none"


def _tool_and_tier(text: str) -> tuple[str, Tier | None]:
    tool, _, tier = (part.strip() for part in text.rpartition("="))
    if not tool or tier.lower() not in (*TIERS, _NOT_OFFERED):
        raise InvalidInput(f"write TOOL=TIER, where TIER is {', '.join(TIERS)} or {_NOT_OFFERED}.")
    return tool, _as_tier(tier.lower())


@click.command(cls=Subcommand)
@click.argument("name", shell_complete=configured("upstreams"))
@click.option(
    "--tier",
    "tiers",
    type=ParsedValue("tool=tier", _tool_and_tier),
    multiple=True,
    help=f"Offer a tool as {', '.join(TIERS)}; or withdraw it with {_NOT_OFFERED}.",
)
def trust(name: str, tiers: tuple[tuple[str, Tier | None], ...]) -> None:
    """Read an upstream's tools, and pin those that have a tier.

    It shows each new definition whole, and each changed one as a difference. A tool gets its tier from `tiers` in
    config.toml or from --tier. On a terminal, without --tier or --yes, it asks about the other tools one by one.
    """
    with any_daemon() as api:
        require_source(api, "upstream", name)
        review = api.review(name)
        _check_named(review, dict(tiers))
        _print_launch(review)
        chosen = _choose(review, dict(tiers), asks=has_terminal() and not tiers and not shared_options().yes)
        say()
        if not chosen and not review["relays"]:
            raise InvalidInput(f"No tool of {name} has a tier, so none is offered. Add --tier TOOL=TIER for each.")
        # Trusting also notes the new tools that were passed over, so that they stop counting as withheld.
        if _changes_something(review, chosen) or require_source(api, "upstream", name)["withheld"]:
            confirm(_question(review, chosen))
            review = api.trust(name, review["launch_digest"], chosen)
        offered = _offered(review)
        lines = [f"  {tool['published_name']}  ({tool['tier']})" for tool in offered]
        lines += [f"Its {kind} pass through, as reads." for kind in review["relays"]]
        report(review, f"{name} offers {counted(len(offered), 'tool')}{':' if offered else '.'}", *lines)
        name_next_step(api, new_sources=[name])


def _check_named(review: UpstreamReview, tiers: dict[str, Tier | None]) -> None:
    tools = {tool["name"]: tool for tool in review["tools"]}
    for name, tier in tiers.items():
        if name not in tools or (tier and tools[name]["state"] == "removed"):
            raise InvalidInput(f"{review['name']} has no tool {name}.{suggestion(name, tools.keys() - {name})}")
        if tier and (problem := tools[name]["problem"]):
            raise InvalidInput(f"{name} cannot be offered: {problem}")


def _print_launch(review: UpstreamReview) -> None:
    difference = review["launch_difference"]
    say(f"{review['name']} {'is now reached differently' if difference else 'is reached with'}:", bold=True)
    say_quoted(difference or review["launch"], "  ", is_diff=bool(difference))


def _choose(review: UpstreamReview, named: dict[str, Tier | None], *, asks: bool) -> dict[str, TrustedTool]:
    chosen: dict[str, TrustedTool] = {}
    for tool in review["tools"]:
        tier = named.get(tool["name"], tool["tier"])
        is_possible = tool["state"] != "removed" and not tool["problem"]
        is_open = asks and is_possible and tier is None
        _print_tool(tool, tier, whole=is_open or tool["state"] != "trusted" or tier not in (None, tool["tier"]))
        if is_open:
            tier = _ask_tier(tool)
        if (tier and is_possible) or (tool["tier"] and not tier):
            chosen[tool["name"]] = {"tier": tier, "digest": tool["digest"]}
    return chosen


def _print_tool(tool: ToolReview, tier: Tier | None, *, whole: bool) -> None:
    say()
    offer = f"as {tier}" if tier else f"not offered; it suggests {tool['suggested_tier']}"
    say(f"{tool['name']} ({tool['state']}, {offer})", bold=True)
    if tool["problem"]:
        say(f"  It cannot be offered: {tool['problem']}", colour="yellow")
    elif whole and tool["state"] != "removed":
        say_quoted(tool["difference"] or tool["definition"], "  ", is_diff=bool(tool["difference"]))


def _ask_tier(tool: ToolReview) -> Tier | None:
    choices = click.Choice([*TIERS, _NOT_OFFERED], case_sensitive=False)
    return _as_tier(click.prompt(f"Offer {one_line(tool['name'])} as", _NOT_OFFERED, type=choices, err=True))


def _as_tier(word: str) -> Tier | None:
    return None if word == _NOT_OFFERED else cast(Tier, word)


def _changes_something(review: UpstreamReview, chosen: dict[str, TrustedTool]) -> bool:
    return not review["launch_trusted"] or any(
        tool["state"] != "trusted" or tool["tier"] != chosen[tool["name"]]["tier"]
        for tool in review["tools"]
        if tool["name"] in chosen
    )


def _question(review: UpstreamReview, chosen: dict[str, TrustedTool]) -> str:
    parts = [f"{tool} as {terms['tier']}" if terms["tier"] else f"not {tool}" for tool, terms in chosen.items()]
    parts += [f"its {kind}" for kind in review["relays"]]
    return f"Trust {review['name']} as shown, and offer {', '.join(parts)}?"


def _offered(review: UpstreamReview) -> list[ToolReview]:
    return [tool for tool in review["tools"] if tool["tier"] and tool["state"] == "trusted" and not tool["problem"]]
