from pathlib import Path

import pytest
import shop

from writ.testing import Server

POLICY = Path(__file__).parents[2] / "testdata" / "policy"


@pytest.fixture(scope="session")
def server():
    with Server(POLICY) as server:
        yield server


@pytest.fixture
def writ(server):
    shop.ran.clear()
    return server.writ
