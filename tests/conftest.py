import os

import pytest

# The tests expect English, whatever the locale of whoever runs them. The processes that they start inherit this.
os.environ["DOORWARD_LANG"] = "en"


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"
