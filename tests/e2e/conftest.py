import os

import pytest

from oscluster.sandbox import Sandbox
from tests.e2e.harness import StackHarness


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Assign each module to one worker, because its tests share clusters. Random edit sequences share none."""
    for item in items:
        if item.path.name != "test_random_edits.py":
            item.add_marker(pytest.mark.xdist_group(item.path.stem))


@pytest.fixture(scope="session")
def sandbox():
    if not (root := os.environ.get("OSCLUSTER_TEST_SANDBOX")):
        pytest.fail("These tests need a sandbox: run `make e2e`.", pytrace=False)
    return Sandbox(root)


@pytest.fixture(scope="session")
def create_harness(sandbox, tmp_path_factory):
    """Return a factory that passes its keyword arguments to StackHarness."""
    return lambda **options: StackHarness(sandbox, tmp_path_factory.mktemp("project"), **options)
