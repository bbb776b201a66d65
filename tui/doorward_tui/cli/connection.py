"""How a command reaches the daemon."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from doorward.api.client import OperatorApi
from doorward.api.messages import SourceStatus, Status
from doorward.errors import LOST_AT_A_RESTART, DaemonUnavailable, DoorwardError, StorageError
from doorward.words import _, translate
from doorward_tui.cli.advice import welcome
from doorward_tui.cli.options import shared_options
from doorward_tui.cli.questions import ask_passphrase
from doorward_tui.launch import daemon_for_one_command, running_status, version_problem
from doorward_tui.text.wording import sentences

_CONNECTING_SECONDS = 10
_POLL_SECONDS = 0.05


@contextmanager
def running_daemon() -> Iterator[OperatorApi]:
    """For what lives in a running daemon only: grants, timed unlocks and live news."""
    paths = shared_options().paths
    status = running_status(paths)
    if status is None:
        message = _("Doorward is not running in {folder}. Run `doorward start`.").format(folder=paths.root)
        raise DaemonUnavailable(message)
    with _naming_another_version(status), OperatorApi(paths, ask_passphrase) as api:
        yield api


@contextmanager
def any_daemon(*, with_sources: bool = True) -> Iterator[OperatorApi]:
    """For set-up, the queue and the record, which work whether Doorward runs or not."""
    paths = shared_options().paths
    is_first_run = not paths.config.exists()
    status = running_status(paths)
    was_running = status is not None
    with _naming_another_version(status), ExitStack() as stack:
        if not was_running:
            stack.enter_context(daemon_for_one_command(paths, with_sources=with_sources))
        api = stack.enter_context(OperatorApi(paths, ask_passphrase))
        if is_first_run:
            welcome(api)
        try:
            yield api
        except DoorwardError as error:
            in_force = translate(LOST_AT_A_RESTART)
            if was_running or not error.message.endswith(in_force):
                raise
            # The daemon says that the unsaved change is in force, but this daemon ends with the command.
            cause = error.message.removesuffix(in_force).rstrip()
            raise StorageError(sentences(cause, _("Doorward is not running, so nothing was changed."))) from error


@contextmanager
def _naming_another_version(status: Status | None) -> Iterator[None]:
    """The command is still tried, so that a lockdown or a denial works on a daemon of any version."""
    problem = version_problem(status)
    try:
        yield
    except (DoorwardError, LookupError, TypeError) as error:
        if problem is None:
            raise
        cause = translate(error.message) if isinstance(error, DoorwardError) else _("Its answer could not be read.")
        raise DoorwardError(sentences(cause, problem)) from error


def settled_sources(api: OperatorApi) -> list[SourceStatus]:
    """Gives a daemon that has only just started the time to reach them."""
    deadline = time.monotonic() + _CONNECTING_SECONDS
    while True:
        sources = api.status()["sources"]
        if time.monotonic() > deadline or all(source["state"] != "connecting" for source in sources):
            return sources
        time.sleep(_POLL_SECONDS)
