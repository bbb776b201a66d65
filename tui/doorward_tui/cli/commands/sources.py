"""What `doorward bot` and `doorward upstream` have in common."""

from collections.abc import Iterable
from typing import Literal

from doorward.api.client import OperatorApi
from doorward.api.messages import Imported, SourceAdded, SourceStatus
from doorward.errors import DoorwardError, NotFound
from doorward.words import _, translate
from doorward_tui.cli.commands.status import source_headings, source_row
from doorward_tui.cli.connection import any_daemon, settled_sources
from doorward_tui.cli.output import report, report_table, warn
from doorward_tui.cli.questions import confirm
from doorward_tui.cli.saved_config import saved_table
from doorward_tui.text.terms import term
from doorward_tui.text.wording import did_you_mean, sentences

SourceKind = Literal["bot", "upstream"]


def describe_added(added: SourceAdded) -> list[str]:
    headline = _("Added {name}: {detail}").format(name=added["name"], detail=translate(added["detail"]))
    return [headline, *describe_secret_store(added)]


def describe_secret_store(added: SourceAdded) -> list[str]:
    if not added["secret_store"]:
        return []
    return [_("Its secrets are in {store}.").format(store=translate(added["secret_store"]))]


def report_imported(imported: Imported) -> list[str]:
    """Gives the names that were added, and fails if there are none."""
    report(imported, *(line for added in imported["added"] for line in describe_added(added)))
    for cause in imported["skipped"]:
        warn(cause)
    if not imported["added"]:
        raise DoorwardError(_("Nothing was imported."))
    return [added["name"] for added in imported["added"]]


def list_sources(kind: SourceKind) -> None:
    with any_daemon() as api:
        found = _of_kind(settled_sources(api), kind)
    empty = _("There are none. See `doorward {command} add -h`.").format(command=kind)
    report_table(found, source_headings(), map(source_row, found), empty=empty)


def remove_source(kind: SourceKind, name: str) -> None:
    with any_daemon() as api:
        require_source(api, kind, name)
        question = _("Remove the {kind} {name}, with its settings and the secrets that Doorward keeps for it?")
        confirm(question.format(kind=term(kind), name=name))
        api.remove_source(name)
    report({"name": name, "removed": True}, _("Removed {name}. Its calls stay on the record.").format(name=name))


def require_source(api: OperatorApi, kind: SourceKind, name: str) -> SourceStatus:
    sources = {source["name"]: source for source in _of_kind(api.status()["sources"], kind)}
    if name in sources:
        return sources[name]
    if name in saved_table(api.paths, f"{kind}s"):
        message = _("The {kind} {name} is in config.toml, but not loaded yet. Run `doorward reload`.")
        raise NotFound(message.format(kind=term(kind), name=name))
    hint = did_you_mean(name, sources) or _("See `doorward {command} list`.").format(command=kind)
    raise NotFound(sentences(_("There is no {kind} {name}.").format(kind=term(kind), name=name), hint))


def _of_kind(sources: Iterable[SourceStatus], kind: SourceKind) -> list[SourceStatus]:
    return [source for source in sources if source["kind"] == kind]
