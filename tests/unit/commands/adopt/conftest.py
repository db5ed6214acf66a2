import pytest

from tests.unit.commands.adopt.fake_cloud import FakeCloud


@pytest.fixture
def cloud():
    return FakeCloud()
