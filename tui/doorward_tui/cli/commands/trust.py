"""`doorward upstream trust`."""

from collections.abc import Collection
from typing import cast

import click

from doorward.api.messages import TIERS, Tier, ToolReview, TrustedTool, UpstreamReview
from doorward.errors import InvalidInput
from doorward.words import _, ngettext, translate
from doorward_tui.cli.advice import name_next_step
from doorward_tui.cli.commands.sources import require_source
from doorward_tui.cli.connection import any_daemon
from doorward_tui.cli.options import Subcommand, has_terminal, shared_options
from doorward_tui.cli.output import TextTable, remark, report, say, say_quoted, warn
from doorward_tui.cli.parameters import ParsedValue, configured
from doorward_tui.cli.questions import confirm
from doorward_tui.text.terms import term
from doorward_tui.text.wording import did_you_mean, listed, sentences

_NOT_OFFERED = "none"
_LONGEST_SAYING = 100
_SHORTEST_SAYING = 8
_MOST_NAMED = 5


def _tool_and_tier(text: str) -> tuple[str, Tier | None]:
    tool, _equals, tier = (part.strip() for part in text.rpartition("="))
    if not tool or tier.lower() not in (*TIERS, _NOT_OFFERED):
        raise InvalidInput(_("write TOOL=TIER, where TIER is read, write, dangerous, exec or none."))
    return tool, _as_tier(tier.lower())


@click.command(cls=Subcommand)
@click.argument("name", shell_complete=configured("upstreams"))
@click.option(
    "--tier",
    "tiers",
    type=ParsedValue("tool=tier", _tool_and_tier),
    multiple=True,
    help="Offer a tool as read, write, dangerous, exec; or withdraw it with none.",
)
@click.option("--suggested", is_flag=True, help="Offer each tool that has no tier at its suggested one.")
@click.option("--show", multiple=True, metavar="TOOL", help="Print this tool's whole definition, and change nothing.")
def trust(name: str, tiers: tuple[tuple[str, Tier | None], ...], suggested: bool, show: tuple[str, ...]) -> None:
    """Review an upstream's tools, and pin those that have a tier.

    It shows a table of the tools, and what has changed. A tool gets its tier from `tiers` in config.toml, from --tier
    or from --suggested, which leaves out any tool that has a warning. On a terminal, with none of these options, it
    lets you read definitions and choose.

    \b
    Examples:
      doorward upstream trust files --show edit_file
      doorward upstream trust files --suggested --tier move_file=none
    """
    if show and (tiers or suggested):
        raise click.UsageError(_("--show changes nothing, so it goes without --tier and --suggested."))
    with any_daemon() as api:
        require_source(api, "upstream", name)
        review, named = api.review(name), dict(tiers)
        _check_named(review, dict.fromkeys(show) | named)
        if show:
            report([tool for tool in review["tools"] if tool["name"] in show])
            if not shared_options().json:
                _print_definitions(review, show)
            return
        _print_launch(review)
        _print_changes(review)
        _print_definitions(review, [tool for tool, tier in named.items() if tier])
        if suggested:
            named = _suggestions(review) | named
        _print_table(review, named)
        if has_terminal() and not tiers and not suggested and not shared_options().yes and _has_choices(review):
            named = _ask_tiers(review)
        chosen = _chosen(review, named)
        say()
        if not chosen and not review["relays"]:
            message = _("No tool of {name} has a tier, so none is offered. Add --suggested, or --tier TOOL=TIER.")
            raise InvalidInput(message.format(name=name))
        # Trusting also notes the new tools that were passed over, so that they stop counting as withheld.
        if _changes_something(review, chosen) or require_source(api, "upstream", name)["withheld"]:
            confirm(_question(review, chosen))
            review = api.trust(name, review["launch_digest"], chosen)
        report(review, *_describe_offer(review))
        name_next_step(api, new_sources=[name])


def _check_named(review: UpstreamReview, tiers: dict[str, Tier | None]) -> None:
    tools = {tool["name"]: tool for tool in review["tools"]}
    for name, tier in tiers.items():
        if name not in tools or (tier and tools[name]["state"] == "removed"):
            unknown = _("{upstream} has no tool {tool}.").format(upstream=review["name"], tool=name)
            raise InvalidInput(sentences(unknown, did_you_mean(name, tools.keys() - {name})))
        problem = tools[name]["problem"]
        if tier and problem:
            raise InvalidInput(_("{tool} cannot be offered: {problem}").format(tool=name, problem=translate(problem)))


def _print_launch(review: UpstreamReview) -> None:
    difference = review["launch_difference"]
    heading = _("{name} is now reached differently:") if difference else _("{name} is reached with:")
    say(heading.format(name=review["name"]), bold=True)
    say_quoted(difference or review["launch"], "  ", is_diff=bool(difference))


def _print_changes(review: UpstreamReview) -> None:
    for change in review["shared_changes"]:
        heading = _("The same change in {count} tools ({tools}):")
        say()
        say(heading.format(count=len(change["tools"]), tools=listed(change["tools"])), bold=True)
        say_quoted(change["difference"], "  ", is_diff=True)
    for tool in review["tools"]:
        if tool["difference"] and not tool["has_only_shared_changes"]:
            say()
            say(_("{tool} has changed:").format(tool=tool["name"]), bold=True)
            say_quoted(tool["difference"], "  ", is_diff=True)


def _print_definitions(review: UpstreamReview, names: Collection[str]) -> None:
    for tool in review["tools"]:
        if tool["name"] in names:
            say()
            say(_("{tool} is defined as:").format(tool=tool["name"]), bold=True)
            say_quoted(tool["definition"], "  ")
            _print_notes(tool)


def _print_table(review: UpstreamReview, named: dict[str, Tier | None]) -> None:
    rows = []
    for tool in review["tools"]:
        tier = named.get(tool["name"], tool["tier"])
        shown_tier = term(tier) if tier else f"({term(tool['suggested_tier'])})"
        if tool["problem"]:
            shown_tier = "-"
        says = " ".join(tool["description"].split())
        if len(says) > _LONGEST_SAYING:
            says = says[: _LONGEST_SAYING - 1] + "…"
        sign = "▲ " if tool["warnings"] else ""
        rows.append([sign + tool["name"], term(tool["state"]), shown_tier, ",".join(tool["targets"]) or "-", says])
    say()
    if rows and not shared_options().json:
        headings = [_("TOOL"), _("STATE"), _("TIER"), _("TARGET"), _("IT SAYS")]
        TextTable(headings, narrowest_last_column=_SHORTEST_SAYING).print(rows)
        say()
        if any(shown_tier.startswith("(") for _name, _state, shown_tier, *_rest in rows):
            say(_("A tier in brackets is only suggested."))
        say(_("A read runs without asking you. TARGET is the argument that says what a call acts on."))
        say(_("Clients are given each whole definition; --show TOOL prints one."))
    for tool in review["tools"]:
        _print_notes(tool)


def _print_notes(tool: ToolReview) -> None:
    notes = [translate(warning) for warning in tool["warnings"]]
    if tool["problem"]:
        notes.append(_("It cannot be offered: {problem}").format(problem=translate(tool["problem"])))
    if tool["unchecked"]:
        notes.append(_("Not checked in its schema: {places}.").format(places=listed(tool["unchecked"])))
    for note in notes:
        say(_("{tool}: {note}").format(tool=tool["name"], note=note), colour="yellow")


def _suggestions(review: UpstreamReview) -> dict[str, Tier | None]:
    return {
        tool["name"]: tool["suggested_tier"]
        for tool in review["tools"]
        if not (tool["tier"] or tool["problem"] or tool["warnings"])
    }


def _has_choices(review: UpstreamReview) -> bool:
    return any(not tool["tier"] and not tool["problem"] for tool in review["tools"])


def _ask_tiers(review: UpstreamReview) -> dict[str, Tier | None]:
    named: dict[str, Tier | None] = {}
    remark()
    remark(_("Type TOOL to read it, TOOL=TIER to choose, or * to take the suggestions."))
    while True:
        answer = click.prompt(_("Tool (Enter to finish)"), "", show_default=False, err=True).strip()
        if not answer:
            return named
        if answer == "*":
            return _suggestions(review) | named
        try:
            if "=" in answer:
                choice = dict([_tool_and_tier(answer)])
                _check_named(review, choice)
                named |= choice
            else:
                _check_named(review, {answer: None})
                _print_definitions(review, [answer])
        except InvalidInput as error:
            warn(error.message)


def _chosen(review: UpstreamReview, named: dict[str, Tier | None]) -> dict[str, TrustedTool]:
    """The tools to offer or withdraw."""
    chosen: dict[str, TrustedTool] = {}
    for tool in review["tools"]:
        tier = named.get(tool["name"], tool["tier"])
        is_offered = tier is not None and not tool["problem"]
        is_withdrawn = tier is None and tool["tier"] is not None
        if is_offered or is_withdrawn:
            chosen[tool["name"]] = {"tier": tier, "digest": tool["digest"]}
    return chosen


def _as_tier(word: str) -> Tier | None:
    return None if word == _NOT_OFFERED else cast(Tier, word)


def _changes_something(review: UpstreamReview, chosen: dict[str, TrustedTool]) -> bool:
    return not review["launch_trusted"] or any(
        tool["state"] != "trusted" or tool["tier"] != chosen[tool["name"]]["tier"]
        for tool in review["tools"]
        if tool["name"] in chosen
    )


def _question(review: UpstreamReview, chosen: dict[str, TrustedTool]) -> str:
    parts = []
    for tier in TIERS:
        names = [tool for tool, terms in chosen.items() if terms["tier"] == tier]
        if len(names) > _MOST_NAMED:
            parts.append(_("{count} tools as {tier}").format(count=len(names), tier=term(tier)))
        else:
            parts += [_("{tool} as {tier}").format(tool=tool, tier=term(tier)) for tool in names]
    parts += [_("not {tool}").format(tool=tool) for tool, terms in chosen.items() if not terms["tier"]]
    parts += [_("its {relayed}").format(relayed=term(kind)) for kind in review["relays"]]
    return _("Trust {name} as shown, and offer {tools}?").format(name=review["name"], tools=listed(parts))


def _describe_offer(review: UpstreamReview) -> list[str]:
    tools = [
        f"  {tool['published_name']}  ({term(tool['tier'])})"
        for tool in review["tools"]
        if tool["tier"] and tool["state"] == "trusted" and not tool["problem"]
    ]
    if tools:
        headline = ngettext("{name} offers {count:,} tool:", "{name} offers {count:,} tools:", len(tools))
    else:
        headline = _("{name} offers 0 tools.")
    relayed = [_("Its {relayed} pass through, as reads.").format(relayed=term(kind)) for kind in review["relays"]]
    return [headline.format(name=review["name"], count=len(tools)), *tools, *relayed]
