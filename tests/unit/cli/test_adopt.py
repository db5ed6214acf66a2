import pytest


@pytest.mark.parametrize(
    "options", [[], ["--heat-stack", "k8s", "--servers", "workers=*"], ["--terraform-state", "state", "--release"]]
)
def test_adopt_requires_exactly_one_source(oscluster, options):
    assert "Pass one of `--heat-stack`" in oscluster("adopt", "prod", *options, code=2).err


def test_adopt_outside_a_project_suggests_init(oscluster):
    assert "oscluster init" in oscluster("adopt", "prod", "--servers", "workers=*", code=1).err
