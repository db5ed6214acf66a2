import pytest

from oscluster.convert import convert_files
from oscluster.errors import OsclusterError


def test_overrides_add_replace_and_remove_values(convert_sources, heat_template):
    overrides = ["defaults.image=Ubuntu 24.04: #1", "defaults.flavor=1.10", "defaults.zones=[a, no]"]
    overrides += [r"pools.workers.labels.a\.b=c", "pools.workers.zones=null"]
    result = convert_sources("heat", heat_template, overrides=overrides)
    pool = result.spec.pools["workers"]
    assert (pool.image, pool.flavor, pool.labels, pool.zones) == ("Ubuntu 24.04: #1", "1.10", {"a.b": "c"}, ())
    assert result.stack["defaults"]["zones"] == ["a", "no"]
    assert "missing" not in result.text + result.notes


def test_default_override_reports_pools_that_set_the_key(convert_sources):
    environment = "parameter_defaults: {OvercloudComputeFlavor: large}"
    result = convert_sources("tripleo", environment, overrides=["defaults.flavor=small"])
    assert [pool.flavor for pool in result.spec.pools.values()] == ["small", "large"]
    assert "unchanged: `flavor` of `compute`" in result.notes


@pytest.mark.parametrize(
    "override",
    [
        "image",
        "a..b=1",
        "pools.workers.count.x=1",
        pytest.param("name=\udcff", id="not UTF-8"),
        pytest.param("a." * 2000 + "b=1", id="deep"),
    ],
)
def test_malformed_override_is_rejected(heat_template, override):
    with pytest.raises(OsclusterError, match="--set"):
        convert_files("heat", [heat_template], [override])


def test_scalar_override_of_defaults_returns_validation_error(heat_template):
    result = convert_files("heat", [heat_template], ["defaults=3", "pools.workers.image=null"])
    assert "defaults: '3' is not a map" in str(result.errors[0])
