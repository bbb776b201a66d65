"""`doorward upstream trust`."""

from typing import cast

import click

from doorward.api.messages import TIERS, Tier, ToolReview, TrustedTool, UpstreamReview
from doorward.errors import InvalidInput
from doorward.words import _, ngettext, translate
from doorward_tui.cli.advice import name_next_step
from doorward_tui.cli.commands.sources import require_source
from doorward_tui.cli.connection import any_daemon
from doorward_tui.cli.options import Subcommand, has_terminal, shared_options
from doorward_tui.cli.output import report, say, say_quoted
from doorward_tui.cli.parameters import ParsedValue, configured
from doorward_tui.cli.questions import confirm
from doorward_tui.text.sanitiser import one_line
from doorward_tui.text.terms import term
from doorward_tui.text.wording import did_you_mean, listed, sentences

_NOT_OFFERED = "none"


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
        may_ask = has_terminal() and not tiers and not shared_options().yes
        chosen = _choose(review, dict(tiers), may_ask=may_ask)
        say()
        if not chosen and not review["relays"]:
            message = _("No tool of {name} has a tier, so none is offered. Add --tier TOOL=TIER for each.")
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


def _choose(review: UpstreamReview, named: dict[str, Tier | None], *, may_ask: bool) -> dict[str, TrustedTool]:
    """Prints each tool, and gives those to offer or withdraw."""
    chosen: dict[str, TrustedTool] = {}
    for tool in review["tools"]:
        tier = named.get(tool["name"], tool["tier"])
        can_be_offered = tool["state"] != "removed" and not tool["problem"]
        will_ask = may_ask and can_be_offered and tier is None
        gets_new_tier = tier not in (None, tool["tier"])
        _print_tool(tool, tier, whole=will_ask or gets_new_tier or tool["state"] != "trusted")
        if will_ask:
            tier = _ask_tier(tool)
        is_offered = tier is not None and can_be_offered
        is_withdrawn = tier is None and tool["tier"] is not None
        if is_offered or is_withdrawn:
            chosen[tool["name"]] = {"tier": tier, "digest": tool["digest"]}
    return chosen


def _print_tool(tool: ToolReview, tier: Tier | None, *, whole: bool) -> None:
    say()
    heading = _("{tool} ({state}, as {tier})") if tier else _("{tool} ({state}, not offered; it suggests {tier})")
    shown_tier = term(tier or tool["suggested_tier"])
    say(heading.format(tool=tool["name"], state=term(tool["state"]), tier=shown_tier), bold=True)
    if tool["problem"]:
        say("  " + _("It cannot be offered: {problem}").format(problem=translate(tool["problem"])), colour="yellow")
    elif whole and tool["state"] != "removed":
        say_quoted(tool["difference"] or tool["definition"], "  ", is_diff=bool(tool["difference"]))


def _ask_tier(tool: ToolReview) -> Tier | None:
    choices = click.Choice([*TIERS, _NOT_OFFERED], case_sensitive=False)
    question = _("Offer {tool} as").format(tool=one_line(tool["name"]))
    return _as_tier(click.prompt(question, _NOT_OFFERED, type=choices, err=True))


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
    for tool, terms in chosen.items():
        if terms["tier"]:
            parts.append(_("{tool} as {tier}").format(tool=tool, tier=term(terms["tier"])))
        else:
            parts.append(_("not {tool}").format(tool=tool))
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
