import pytest

from oscluster.provider.command import PulumiCommand


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("destroy --yes", True),
        ("-C up -s refresh dn", True),
        ("--color never down --stack up", True),
        ("unknown-command", True),
        ("up -m destroy", False),
        ("--stack destroy refresh", False),
        ("--cwd=destroy preview --refresh", False),
    ],
)
def test_destroy_is_detected_by_the_subcommand(arguments, expected):
    assert PulumiCommand(["pulumi", *arguments.split()]).is_destroy is expected


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [("destroy -t urn", True), ("destroy --exclude=urn", True), ("destroy --exclude-protected -m --target", False)],
)
def test_resource_filter_is_detected_by_its_option(arguments, expected):
    assert PulumiCommand(["pulumi", *arguments.split()]).has_resource_filter is expected


def test_free_text_is_not_read_as_an_option():
    command = PulumiCommand(["pulumi", "up", "-m", "-tuned", "--message", "-r", "-t", "urn"])
    assert (command.get_values("target", "t"), command.get_flag("refresh", "r")) == (["urn"], False)
