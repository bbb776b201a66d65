import json
import tomllib
from dataclasses import dataclass

import pytest
from click.testing import CliRunner

from doorward.paths import Paths
from doorward.simulator import Simulator
from doorward_tui.cli.root import doorward
from doorward_tui.launch import stop_daemon
from tests.support.daemon import NO_KEYRING, OPEN, Daemon, bot_config


@dataclass
class Cli:
    """The command in this process, which saves a start-up each time. The daemon is a real one."""

    paths: Paths

    def run(self, *arguments, input=None):
        line = ["--data-dir", str(self.paths.root), *map(str, arguments)]
        return CliRunner(env=NO_KEYRING).invoke(doorward, line, input=input, catch_exceptions=False)

    def ok(self, *arguments, input=None):
        result = self.run(*arguments, input=input)
        assert result.exit_code == 0, result.output
        return result

    def fails(self, *arguments, input=None, status=1):
        result = self.run(*arguments, input=input)
        assert result.exit_code == status, result.output
        return result.stderr

    def json(self, *arguments, input=None):
        return json.loads(self.ok(*arguments, "--json", input=input).stdout_bytes)

    def config(self):
        return tomllib.loads(self.paths.config.read_text())

    def json_lines(self, *arguments):
        return [json.loads(line) for line in self.ok(*arguments, "--json").stdout_bytes.splitlines()]


@pytest.fixture
def fresh(tmp_path):
    """An empty data folder with no daemon."""
    paths = Paths(tmp_path / "data")
    yield Cli(paths)
    stop_daemon(paths)


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    with (
        Simulator(token="sample-bot-token", log_file=folder / "bot.log") as bot,
        Daemon(folder / "data", server={"enabled": True}) as daemon,
    ):
        yield daemon, bot, bot_config(bot, token=bot.token, log_file=str(folder / "bot.log"))


@pytest.fixture
def bot(shared):
    return shared[1]


@pytest.fixture
def daemon(shared):
    """On and open, with the bot `main`, the client `ai` and nothing pending."""
    daemon, _, main = shared
    daemon.api.lock_down()
    daemon.configure(bots={"main": main}, clients={"ai": {}}, policy=OPEN)
    return daemon.wait_for_sources()


@pytest.fixture
def cli(daemon):
    return Cli(daemon.paths)
