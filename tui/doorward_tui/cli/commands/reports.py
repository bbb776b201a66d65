"""`doorward report` and `doorward metrics`."""

from collections.abc import Iterator
from pathlib import Path

import click

from doorward.api.client import OperatorApi
from doorward.api.messages import Metric
from doorward.errors import DaemonUnavailable
from doorward.words import _
from doorward_tui.cli.connection import any_daemon
from doorward_tui.cli.options import Subcommand, shared_options
from doorward_tui.cli.output import print_json, remark, save_file, say
from doorward_tui.cli.parameters import PAST_MOMENT, configured
from doorward_tui.text.figures import Figure, client_figures
from doorward_tui.text.wording import date_and_time

_LABEL_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


@click.command(cls=Subcommand)
@click.option("--since", type=PAST_MOMENT, default="1d", show_default=True, help="From then on: 2h or 2027-01-31.")
@click.option("--until", type=PAST_MOMENT, help="Up to then. A date alone means its first moment.")
@click.option("--client", metavar="NAME", shell_complete=configured("clients"))
@click.option("--top", type=click.IntRange(1, 100), default=8, show_default=True, help="Targets shown in each list.")
def report(since: float, until: float | None, client: str | None, top: int) -> None:
    """Sum up what each client changed, read and was refused."""
    with any_daemon(with_sources=False) as api:
        found = api.report(since, until, client)
    if shared_options().json:
        print_json(found)
        return
    say(_("From {start} to {end}").format(start=date_and_time(since), end=date_and_time(found["until_at"])))
    if not found["clients"]:
        say(_("No call was made."))
        return
    width = len(f"{found['clients'][0]['calls']:,}") + 4
    for each in found["clients"]:
        title, *figures = client_figures(found, each, top)
        say()
        say(
            _("{title}: {count:,} ({outcomes})").format(title=title.label, count=title.times, outcomes=title.note),
            bold=True,
        )
        for figure in figures:
            say(_line(figure, width))
    remark(_("\nFor the rows, run `doorward history` with --changes, --unattended, --target or --error."))


def _line(figure: Figure, width: int) -> str:
    if figure.query is None:
        return f"  {figure.label}"
    count = "" if figure.times is None else f"{figure.times:,}"
    line = f"{count:>{width}}  {'  ' * figure.depth}{figure.label}"
    return f"{line}  ({figure.note})" if figure.note else line


@click.command(cls=Subcommand)
@click.option(
    "--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="Replace this file in one step, as 0644."
)
def metrics(output: Path | None) -> None:
    """Print metrics for Prometheus.

    They hold no argument and no chat. If Doorward is not running, the only one is `doorward_up 0`.
    """
    try:
        with OperatorApi(shared_options().paths) as api:
            found = [_up(True), *api.metrics()] if api.status()["running"] else [_up(False)]
    except DaemonUnavailable:
        found = [_up(False)]
    text = "".join(f"{line}\n" for metric in found for line in _exposition(metric)).encode()
    if output:
        save_file(output, [text], mode=0o644)  # node_exporter runs as another user
    if shared_options().json:
        print_json(found)
    elif not output:
        click.echo(text, nl=False)


def _up(is_running: bool) -> Metric:
    name = "doorward_up"
    return {
        "name": name,
        "type": "gauge",
        "help": "1 while the daemon runs and answers.",
        "samples": [{"name": name, "labels": {}, "value": int(is_running)}],
    }


def _exposition(metric: Metric) -> Iterator[str]:
    if metric["samples"]:
        yield f"# HELP {metric['name']} {metric['help']}"
        yield f"# TYPE {metric['name']} {metric['type']}"
    for sample in metric["samples"]:
        labels = ",".join(f'{name}="{value.translate(_LABEL_ESCAPES)}"' for name, value in sample["labels"].items())
        braced = f"{{{labels}}}" if labels else ""
        yield f"{sample['name']}{braced} {sample['value']:.15g}"
