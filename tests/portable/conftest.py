import os

import pytest


@pytest.fixture(scope="session")
def lab():
    """These tests start no arduino-cli, so they need no offline toolchain."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "GITHUB_", "TEST_"))}
