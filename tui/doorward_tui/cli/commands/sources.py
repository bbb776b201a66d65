"""What `doorward bot` and `doorward upstream` have in common."""

from collections.abc import Iterable
from typing import Literal

from doorward.api.client import OperatorApi
from doorward.api.messages import Imported, SourceAdded, SourceStatus
from doorward.errors import DoorwardError, NotFound, suggestion
from doorward_tui.cli.commands.status import SOURCE_HEADINGS, source_row
from doorward_tui.cli.connection import any_daemon, settled_sources
from doorward_tui.cli.output import report, report_table, warn
from doorward_tui.cli.questions import confirm
from doorward_tui.cli.saved_config import saved_table

Kind = Literal["bot", "upstream"]


def describe_added(added: SourceAdded, verb: str = "Added") -> list[str]:
    kept = [f"Its secrets are in {added['secret_store']}."] if added["secret_store"] else []
    return [f"{verb} {added['name']}: {added['detail']}", *kept]


def report_imported(imported: Imported) -> list[str]:
    """Gives the names that were added, and fails if there are none."""
    report(imported, *(line for added in imported["added"] for line in describe_added(added)))
    for cause in imported["skipped"]:
        warn(cause)
    if not imported["added"]:
        raise DoorwardError("Nothing was imported.")
    return [added["name"] for added in imported["added"]]


def list_sources(kind: Kind) -> None:
    with any_daemon() as api:
        found = _of_kind(settled_sources(api), kind)
    report_table(found, SOURCE_HEADINGS, map(source_row, found), empty=f"There are none. See `doorward {kind} add -h`.")


def remove_source(kind: Kind, name: str) -> None:
    with any_daemon() as api:
        require_source(api, kind, name)
        confirm(f"Remove the {kind} {name}, with its settings and the secrets that Doorward keeps for it?")
        api.remove_source(name)
    report({"name": name, "removed": True}, f"Removed {name}. Its calls stay on the record.")


def require_source(api: OperatorApi, kind: Kind, name: str) -> SourceStatus:
    sources = {source["name"]: source for source in _of_kind(api.status()["sources"], kind)}
    if name in sources:
        return sources[name]
    if name in saved_table(api.paths, f"{kind}s"):
        raise NotFound(f"The {kind} {name} is in config.toml, but not loaded yet. Run `doorward reload`.")
    raise NotFound(f"There is no {kind} {name}.{suggestion(name, sources) or f' See `doorward {kind} list`.'}")


def _of_kind(sources: Iterable[SourceStatus], kind: Kind) -> list[SourceStatus]:
    return [source for source in sources if source["kind"] == kind]
