"""Fixtures for tests on booted guests. They run in the operator namespace, with no route to the host's network."""

import os

import pytest

from oscluster.sandbox import Sandbox
from oscluster.sandbox.guests import preflight
from tests.e2e.guests.harness import GuestHarness


@pytest.fixture(scope="session")
def guest_support():
    if diagnostics := preflight.diagnose_requirements():
        pytest.skip(" ".join(diagnostic.message for diagnostic in diagnostics))


@pytest.fixture(scope="module")
def sandbox(guest_support):
    """Yield the sandbox with guests, with the calling thread in its operator namespace."""
    root = os.environ.get("OSCLUSTER_TEST_GUEST_SANDBOX")
    if not root or not (sandbox := Sandbox(root)).has_guests:
        pytest.fail("These tests need a sandbox with guests: run `make e2e`.", pytrace=False)
    with sandbox.enter_namespace():
        yield sandbox


@pytest.fixture(scope="module")
def create_harness(sandbox, tmp_path_factory):
    """Yield a factory that passes its keyword arguments to GuestHarness, and finally delete the guests."""
    harnesses = []

    def create_guest_harness(**options):
        harnesses.append(GuestHarness(sandbox, tmp_path_factory.mktemp("project"), **options))
        return harnesses[-1]

    yield create_guest_harness
    for harness in harnesses:
        harness.delete_servers()
