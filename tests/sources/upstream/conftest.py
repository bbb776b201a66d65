import pytest

from tests.sources.upstream.rough import Rough
from tests.support import Daemon


@pytest.fixture(scope="session")
def shared_daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("upstreams"), clients={"ai": {}}) as daemon:
        yield daemon


@pytest.fixture
def daemon(shared_daemon):
    yield shared_daemon
    shared_daemon.configure(clients={"ai": {}})


@pytest.fixture
def notes(daemon):
    """Gives the summaries of one kind of note, made since the test began."""
    start = max((row["id"] for row in daemon.api.history({"limit": 1})), default=0)
    return lambda kind: [row["summary"] for row in daemon.api.history({"kinds": [kind], "after": start})]


@pytest.fixture
def rough(tmp_path):
    return Rough(tmp_path / "one")
