"""Builds the daemon's components, starts them, runs their periodic work and stops them."""

import argparse
import asyncio
import fcntl
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from enum import StrEnum

import uvloop

import doorward.mcp_compat.lazy_sdk  # noqa: F401
from doorward import __version__, heap
from doorward.api.messages import Alert, Topic
from doorward.audit import Record
from doorward.collector import Freezer, prepare_for_calls
from doorward.config.file import ConfigFile
from doorward.control.alerts import Alerts
from doorward.control.app import ControlApp
from doorward.control.components import ClientPort, Components
from doorward.control.passphrase import Passphrase
from doorward.control.phone.phones import Phones
from doorward.control.undo import Undoer
from doorward.credentials import Keyring, Secrets, TokenStore
from doorward.endpoint import Endpoint
from doorward.errors import DoorwardError, StorageError, cause_of
from doorward.gate.approval.rule_counts import RuleCounts
from doorward.gate.approval.store import QueueStore
from doorward.gate.gate import Gate
from doorward.gate.policy.changes import Change, describe
from doorward.gate.policy.config_check import ConfigCheck
from doorward.gate.policy.settings import Settings
from doorward.gate.recorder import EventRecorder
from doorward.logs import setup_logging
from doorward.paths import Paths
from doorward.redaction import Redactor
from doorward.serving import HttpServer, LocalConnection, private_socket
from doorward.signals import Signal
from doorward.sources.bots import BOT_TOOLS
from doorward.sources.builtin import BUILTIN_TOOLS, BuiltinSource
from doorward.sources.managed import Services
from doorward.sources.manager import SourceManager
from doorward.sources.upstream import PinnedParameters, may_have_targets
from doorward.times import Deadline, describe_duration
from doorward.words import joined, language_of_environment, phrase, translate

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 1
_RELEASE_MEMORY_SECONDS = 10
_CLOCK_JUMP_SECONDS = 30
_TOKEN_USE_SAVE_SECONDS = 300
_MANY_TOOLS_AND_RULES = 500


class ClosedPort:
    """The port of a temporary daemon, which serves no client but can still say where they will be served."""

    url = problem = None

    def __init__(self, endpoint: Endpoint) -> None:
        self.reserve_url = endpoint.reserve_url

    async def settle(self) -> None:
        return


class Mode(StrEnum):
    FOREGROUND = "foreground"
    DETACHED = "detached"  # closes its output once it is ready
    TEMPORARY = "temporary"  # as detached, but for one command: it serves no client, and ends when its stdin closes
    READING = "reading"  # as temporary, and starts no source: the command only reads the record

    @property
    def is_temporary(self) -> bool:
        return self in (Mode.TEMPORARY, Mode.READING)


class Daemon:
    def __init__(self, paths: Paths, settings: Settings, redactor: Redactor, keyring: Keyring, mode: Mode) -> None:
        self.stopping = asyncio.Event()
        self._mode = mode
        temporary = mode.is_temporary
        self._settings = settings
        self._redactor = redactor
        redactor.use_patterns(settings.config.redaction.patterns, settings.config.redaction.exceptions)
        self._wake = asyncio.Event()
        self._clock_offset = time.time() - time.monotonic()
        self._next_release = Deadline(0)
        changes: Signal[Topic] = Signal()
        self._queue_store = QueueStore(paths.pending)
        self._record = Record(paths.record, settings.config.server.retention_days, self._queue_store.will_go_on)
        self._recorder = recorder = EventRecorder(self._record, redactor, changes)
        self._tokens = TokenStore(paths.tokens, keyring)
        self._gate = gate = Gate(
            settings, self._tokens, self._queue_store, RuleCounts(paths.rule_uses), recorder, redactor, changes
        )
        secrets = Secrets(paths, redactor, keyring, lambda: settings.config)
        services = Services(
            paths, redactor, secrets, recorder, Signal(), gate.source_status_changed, gate.tools_changed
        )
        self._source_manager = SourceManager(
            services, lambda: gate.set_sources([builtin, *self._source_manager.sources.values()])
        )
        builtin = BuiltinSource(gate, self._source_manager, services)
        self._subscriptions = builtin.parts.subscriptions
        passphrase = Passphrase(paths.passphrase, recorder)
        self._endpoint = Endpoint(gate, settings, paths, self._subscriptions, passphrase)
        self._port: ClientPort = ClosedPort(self._endpoint) if temporary else self._endpoint
        self._components = Components(
            services=services,
            settings=settings,
            gate=gate,
            source_manager=self._source_manager,
            builtin=builtin,
            passphrase=passphrase,
            alerts=Signal[Alert](),
            phones=Phones(gate, settings, self._source_manager, services),
            undoer=Undoer(gate, self._record, self._source_manager),
            keyring=keyring,
            port=self._port,
            problems=self._problems,
            stopping=self.stopping,
            temporary=temporary,
        )
        self._alerts = None if temporary else Alerts(self._components)
        settings.changes.listen(self._apply_config_change)
        self._freezer = Freezer()
        gate.listings_changed.listen(lambda _: self._freeze_large_config())

    async def start(self, cleanup: AsyncExitStack) -> None:
        """Each part's stop is pushed on `cleanup`, so they stop in the reverse order."""
        cleanup.callback(self._record.close)
        cleanup.callback(self._queue_store.close)
        cleanup.push_async_callback(self._tokens.close)
        cleanup.callback(self._settings.save_again)
        if not self._mode.is_temporary:
            self._recorder.note(
                "daemon", phrase("Doorward {version} started", version=__version__), details=self._switches()
            )
            cleanup.callback(self._recorder.note, "daemon", phrase("Doorward stopped"), details={"clean_stop": True})
        if self._mode is not Mode.READING:
            self._source_manager.follow(self._settings.config)
        cleanup.push_async_callback(self._source_manager.stop)
        cleanup.callback(self._gate.challenges.forget_all)  # so that stopping the sources voids no stored call
        self._components.phones.start(is_temporary=self._mode.is_temporary)  # first, to hear what the restore reports
        if self._mode is not Mode.READING:
            await self._gate.restore_queue(is_temporary=self._mode.is_temporary)
        if not self._mode.is_temporary:
            await self._endpoint.start()
            cleanup.push_async_callback(self._endpoint.stop)
        listener = private_socket(self._components.services.paths.control_socket)
        control = HttpServer(ControlApp(self._components), listener, http=LocalConnection, timeout_keep_alive=3600)
        await control.open()
        cleanup.push_async_callback(control.close)
        cleanup.callback(self._gate.changes.emit, "status")  # wakes each live stream, which then ends
        cleanup.push_async_callback(self._gate.stop)
        if self._alerts:
            cleanup.callback(self._alerts.note_delivered_reports)
        cleanup.callback(self._components.phones.stop)
        cleanup.callback(asyncio.create_task(self._run_periodic_work()).cancel)

    def _switches(self) -> dict[str, bool]:
        """On record at each start, since the file may have been edited while no daemon ran."""
        server, policy = self._settings.config.server, self._settings.config.policy
        return {"enabled": server.enabled, "read_only": policy.read_only, "allow_dangerous": policy.allow_dangerous}

    def _problems(self) -> list[str]:
        parts = (
            self._gate.allow_rules.counts,
            self._settings,
            self._port,
            self._record,
            self._queue_store,
            self._tokens,
            self._components.passphrase,
        )
        return [part.problem for part in parts if part.problem] + self._gate.catalog.problems

    def _apply_config_change(self, change: Change) -> None:
        config = self._settings.config
        self._redactor.use_patterns(config.redaction.patterns, config.redaction.exceptions)
        if change.keys:
            lines = describe(change, config)
            summary = phrase("{cause}: {changes}", cause=change.cause, changes=joined("; ", lines[:5]))
            self._recorder.note("permission", summary, details={"changes": lines})
        self._record.retention_days = config.server.retention_days
        self._source_manager.follow(config, reloaded=change.reloaded)
        self._wake.set()

    def _freeze_large_config(self) -> None:
        config = self._settings.config
        if len(config.rules) + sum(len(each.tiers) for each in config.upstreams.values()) > _MANY_TOOLS_AND_RULES:
            asyncio.get_running_loop().call_soon(self._freezer.freeze_if_many)  # after the change is in force

    async def _run_periodic_work(self) -> None:
        """Once a second, and at once after a change of config."""
        problems: list[str] = []
        last_use = saved_use = self._gate.identities.last_use
        next_save = Deadline(_TOKEN_USE_SAVE_SECONDS)
        loop = asyncio.get_running_loop()
        while True:
            timer = loop.call_later(_SWEEP_SECONDS, self._wake.set)
            await self._wake.wait()
            timer.cancel()
            self._wake.clear()
            try:
                await self._sweep()
            except Exception:
                log.exception("The periodic work failed")
            # Nothing announces these two changes, so consoles learn of them here.
            if problems != self._problems():
                problems = self._problems()
                self._gate.changes.emit("status")
            if last_use != self._gate.identities.last_use:
                last_use = self._gate.identities.last_use
                self._gate.changes.emit("permissions")
            if next_save.passed and saved_use != last_use:
                self._tokens.save()
                next_save, saved_use = Deadline(_TOKEN_USE_SAVE_SECONDS), last_use

    def _note_clock_jump(self) -> None:
        earlier, self._clock_offset = self._clock_offset, time.time() - time.monotonic()
        jump = self._clock_offset - earlier
        if jump > _CLOCK_JUMP_SECONDS:
            summary = phrase("The clock jumped forward, or the host slept, by {time}", time=describe_duration(jump))
            self._recorder.note("daemon", summary)
        elif jump < -_CLOCK_JUMP_SECONDS:
            self._recorder.note("daemon", phrase("The clock jumped back by {time}", time=describe_duration(-jump)))

    async def _sweep(self) -> None:
        self._note_clock_jump()
        self._recorder.backlog.sweep()
        self._gate.sweep()
        self._subscriptions.sweep()
        self._settings.save_again()
        self._tokens.catch_up()
        if self._alerts:
            self._alerts.sweep()
        if self._next_release.passed:
            heap.release_free_pages()
            self._next_release = Deadline(_RELEASE_MEMORY_SECONDS)
        await self._port.settle()


@contextmanager
def _daemon_lock(paths: Paths) -> Iterator[None]:
    try:
        lock = os.open(paths.lock, os.O_RDONLY | os.O_CREAT, 0o600)
    except OSError as error:
        raise StorageError(
            phrase("Cannot use {folder} as the data folder: {cause}.", folder=str(paths.root), cause=cause_of(error))
        ) from error
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise DoorwardError(
                phrase("A daemon is already running in {folder}.", folder=str(paths.root)), code="already_running"
            ) from None
        yield
    finally:
        os.close(lock)


async def _serve(paths: Paths, mode: Mode) -> None:
    redactor, keyring, file = Redactor(), Keyring(paths.root), ConfigFile(paths.config)
    setup_logging(paths.daemon_log, redactor, also_stderr=mode is Mode.FOREGROUND)
    if not paths.config.exists():
        file.create("keyring" if await keyring.works() else "none")
    settings = Settings(file, ConfigCheck(BOT_TOOLS, BUILTIN_TOOLS, lambda: PinnedParameters(paths), may_have_targets))
    daemon, loop = Daemon(paths, settings, redactor, keyring, mode), asyncio.get_running_loop()
    for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
        loop.add_signal_handler(number, daemon.stopping.set)
    if mode.is_temporary:
        threading.Thread(target=_stop_at_end_of_input, args=(loop, daemon), daemon=True).start()
    async with AsyncExitStack() as cleanup:
        await daemon.start(cleanup)
        prepare_for_calls()
        if mode is not Mode.FOREGROUND:
            _close_output()
        await daemon.stopping.wait()


def _stop_at_end_of_input(loop: asyncio.AbstractEventLoop, daemon: Daemon) -> None:
    while os.read(0, 1024):
        pass
    loop.call_soon_threadsafe(daemon.stopping.set)


def _close_output() -> None:
    """The end of this output tells whoever started the daemon that it is ready."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for descriptor in 1, 2:
        os.dup2(nowhere, descriptor)
    os.close(nowhere)


def run(paths: Paths, mode: Mode = Mode.FOREGROUND) -> None:
    """Serves until it is stopped. Raises `DoorwardError` if it cannot start."""
    heap.share_one_arena()
    paths.create()
    with _daemon_lock(paths):
        uvloop.run(_serve(paths, mode))


def main() -> None:
    parser = argparse.ArgumentParser(description="Doorward's daemon. `doorward start` and `doorward serve` run it.")
    parser.add_argument("mode", nargs="?", type=Mode, choices=list(Mode), default=Mode.FOREGROUND)
    try:
        run(Paths(), parser.parse_args().mode)
    except DoorwardError as error:
        sys.exit(translate(error.message, language_of_environment()))


if __name__ == "__main__":
    main()
