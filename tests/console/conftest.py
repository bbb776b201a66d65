import pytest

from doorward.simulator import Simulator
from tests.support import Daemon
from tests.support.scene import Scene


@pytest.fixture(scope="session")
def console_scene(tmp_path_factory):
    with Simulator() as bot, Simulator() as second, Daemon(tmp_path_factory.mktemp("data"), clients={}) as daemon:
        yield Scene(daemon, bot, second)


@pytest.fixture
def scene(console_scene):
    console_scene.daemon.configure(clients={})
    console_scene.set()
    for saved in console_scene.api.saved_requests():
        console_scene.api.delete_request(saved["id"])
    return console_scene


@pytest.fixture(autouse=True)
def in_colour(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.delenv("DOORWARD_THEME", raising=False)
