import atexit
import os
import signal
import tempfile

import pytest

# The tests expect English, whatever the locale of whoever runs them. The processes that they start inherit this.
os.environ["DOORWARD_LANG"] = "en"
# Only a daemon whose data folder cannot be written uses this folder.
_state_home = tempfile.TemporaryDirectory(prefix="doorward-state-")
atexit.register(_state_home.cleanup)
os.environ["XDG_STATE_HOME"] = _state_home.name
# A shell starts a background job with Ctrl-C ignored, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"
