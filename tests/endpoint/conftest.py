import pytest

from doorward.simulator import Simulator
from tests.support import Daemon
from tests.support.scene import Scene, scene  # noqa: F401


@pytest.fixture(scope="session")
def shared_scene(tmp_path_factory):
    """One daemon for all of these modules, most of which take less time than it needs to start."""
    with Simulator() as bot, Simulator() as second, Daemon(tmp_path_factory.mktemp("data"), clients={}) as daemon:
        yield Scene(daemon, bot, second)
