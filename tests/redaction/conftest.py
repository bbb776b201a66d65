import pytest

from doorward.redaction import Redactor


@pytest.fixture(scope="session")
def redactor():
    """Holds no secret. A test that adds one makes its own."""
    return Redactor()
