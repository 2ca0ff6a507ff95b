import pytest

from tests.fuzz.engine import memory_cap


@pytest.fixture(autouse=True)
def capped():
    """A fault that returns must fail its test, and not take the machine's memory."""
    with memory_cap():
        yield
