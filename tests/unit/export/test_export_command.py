import json

import pytest

from oscluster.cli.export import export_nodes
from oscluster.stack.pulumi_cli import PulumiCli
from tests.support.stack_outputs import BASIC_POOLS, create_outputs


@pytest.mark.parametrize(
    ("export_format", "stored_label", "expect_decryption"),
    [
        ("ansible", "[secret]", True),
        ("kubespray", "[secret]", True),
        ("ssh-config", "[secret]", False),
        ("hosts", "[secret]", False),
        ("ansible", "general", False),
    ],
)
def test_outputs_are_decrypted_only_for_exported_secret_label(
    monkeypatch, capsys, export_format, stored_label, expect_decryption
):
    decryption_flags = []

    def run_pulumi(cli, *arguments):
        decryption_flags.append(is_decrypted := "--show-secrets" in arguments)
        outputs = create_outputs(BASIC_POOLS)
        outputs["nodes"]["workers-0"]["labels"] = {"api_key": "decrypted-value" if is_decrypted else stored_label}
        return json.dumps(outputs if is_decrypted else outputs | {"ssh_private_key": "[secret]"})

    monkeypatch.setattr(PulumiCli, "run", run_pulumi)
    export_nodes(export_format, "dev")
    output = "".join(capsys.readouterr())
    assert any(decryption_flags) == ("api_key: decrypted-value" in output) == expect_decryption
    assert "[secret]" not in output
    assert "PRIVATE KEY" not in output
