"""How a command reaches the daemon."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from doorward.api.client import OperatorApi
from doorward.errors import DaemonUnavailable
from doorward_tui.cli.invocation import invocation
from doorward_tui.cli.questions import ask_passphrase
from doorward_tui.launch import is_running, some_daemon


@contextmanager
def running_daemon() -> Iterator[OperatorApi]:
    """For what lives in a running daemon only: challenges, grants, timed unlocks and live news."""
    paths = invocation().paths
    if not is_running(paths):
        raise DaemonUnavailable(f"Doorward is not running in {paths.root}. Run `doorward start`.")
    with OperatorApi(paths, ask_passphrase) as api:
        yield api


@contextmanager
def any_daemon() -> Iterator[OperatorApi]:
    """For setting up and for reading the record, which work whether Doorward runs or not."""
    paths = invocation().paths
    with nullcontext() if is_running(paths) else some_daemon(paths), OperatorApi(paths, ask_passphrase) as api:
        yield api
