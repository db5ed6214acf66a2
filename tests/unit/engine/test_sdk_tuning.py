import subprocess
import sys

# `tune_sdk` changes the whole process, so the program runs in its own.
PROGRAM = """
import pulumi
from oscluster.engine.sdk_tuning import tune_sdk
from oscluster.testing import mock_program

def declare_resource():
    pulumi.runtime.settings.get_engine().Log = lambda request: print(request.message)
    {setup}
    pulumi.log.debug("user message")
    pulumi.CustomResource("test:index:Item", "item")

mock_program(declare_resource)
"""


def collect_log_messages(setup):
    command = [sys.executable, "-c", PROGRAM.format(setup=setup)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


def test_tuning_drops_sdk_debug_messages_and_keeps_user_messages():
    assert len(collect_log_messages("pass")) > 1
    assert collect_log_messages("tune_sdk()") == ["user message"]
