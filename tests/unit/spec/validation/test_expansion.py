"""A file whose lists multiply beyond a limit is rejected before it is expanded."""

import json

import pytest

from oscluster.errors import OsclusterError
from oscluster.spec import load_spec


def make_sources(count):
    return [f"11.{index // 128}.{index % 128 * 2}.1" for index in range(count)]


def make_map(count, value="x"):
    return {f"key{index}": value for index in range(count)}


def make_endpoint(port_count, source_count=0):
    return {"pool": "workers", "ports": list(range(1000, 1000 + port_count)), "allow_from": make_sources(source_count)}


def make_workers(count=20_000, **settings):
    return {"pools": {"workers": {"count": count, **settings}}}


def load_content(tmp_path, content):
    base = {"defaults": {"image": "u", "flavor": "f"}, "networks": {"main": {"cidr": "10.0.0.0/8"}}} | make_workers(1)
    (path := tmp_path / "lab.yaml").write_text(json.dumps(base | content))
    return load_spec(path)


INGRESS = {"ports": list(range(1, 41)), "allow_from": make_sources(50)}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"endpoints": {"api": make_endpoint(100, 21)}}, "2,100 firewall rules for one pool's endpoints"),
        ({"endpoints": make_map(3, make_endpoint(10, 100))}, "3,000 firewall rules for one pool's endpoints"),
        ({"ssh": {"allow_from": make_sources(2001)}}, "2,001 SSH rules"),
        ({"pools": make_map(26, {"count": 1, "ingress": INGRESS})}, "52,000 firewall rules"),
        (make_workers(volumes=make_map(10, {"size_gb": 1})), "220,000 network ports and volumes"),
        (make_workers() | {"endpoints": {"api": make_endpoint(51)}}, "1,020,000 labels, endpoint members"),
        *((make_workers(**{key: make_map(51)}), "1,020,000 labels") for key in ("labels", "metadata", "vars")),
        *((make_workers(**{key: list(make_map(51))}), "1,020,000 labels") for key in ("groups", "zones")),
        (make_workers(allowed_addresses=make_sources(51)), "1,020,000 labels"),
        (
            {
                "magnum": {
                    "templates": {"k8s": {"labels": make_map(2001)}},
                    "clusters": make_map(500, {"template": "k8s"}),
                }
            },
            "1,000,500 labels of Magnum clusters",
        ),
    ],
)
def test_product_above_its_limit_is_rejected(tmp_path, content, expected):
    with pytest.raises(OsclusterError, match=f"lab.yaml:1: .*: the file expands to {expected}"):
        load_content(tmp_path, content)


def test_products_at_their_limits_are_accepted(tmp_path):
    content = make_workers(1000, labels=make_map(900)) | {"endpoints": {"api": make_endpoint(100, 20)}}
    assert len(load_content(tmp_path, content).nodes) == 1000
