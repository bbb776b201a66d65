import os
import signal

import pytest

# The tests expect English, whatever the locale of whoever runs them. The processes that they start inherit this.
os.environ["DOORWARD_LANG"] = "en"
# A shell starts a background job with Ctrl-C ignored, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"
