from contextlib import closing

import pytest

from tests.sources.bots.rig import Rig, shared_daemon


@pytest.fixture(scope="package")
def running(tmp_path_factory):
    with shared_daemon(tmp_path_factory.mktemp("bots")) as parts:
        yield parts


@pytest.fixture
def rig(running):
    with closing(Rig(*running)) as rig:
        yield rig
