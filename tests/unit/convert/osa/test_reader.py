import pytest

from oscluster.errors import OsclusterError


def test_templates_and_clusters_accept_quoted_integers_and_booleans(convert_sources):
    result = convert_sources(
        "osa",
        """
        openstack_user_coe:
          templates:
          - name: Base
            image_id: coreos
            docker_volume_size: "10"
            master_lb_enabled: "True"
            tls_disabled: no
            fixed_network: lan
            labels: {kube_tag: 1.30}
            clusters: [{name: apps, node_count: "4", is_floating_ip_enabled: "False", wait: true}]
          clusters:
          - {name: old, template_uuid: abc, labels: "a=1,2,b=3", state: absent}
        """,
    )
    assert result.stack["magnum"]["templates"]["Base"] == {
        "image": "coreos",
        "docker_volume_size_gb": 10,
        "master_load_balancer": True,
        "tls_disabled": False,
        "network": "lan",
        "labels": {"kube_tag": "1.30"},
    }
    assert result.stack["magnum"]["clusters"] == {
        "apps": {"template": "Base", "node_count": 4, "floating_ip": False},
        "old": {"template": "abc", "labels": {"a": "1,2", "b": "3"}, "state": "absent"},
    }
    assert "omitted: `wait` of cluster `apps`" in result.notes


def test_jinja_expression_is_resolved_or_reported_with_line(convert_sources):
    templates = """
        {# a comment
           of two lines #}
        {% if magnum %}
        magnum_cluster_templates:
          - name: k8s-{{ site.name }}
            image_id: "{{ image | default('coreos') }}"
            flavor_id: {{ flavors[0] }}
            keypair_id: "{{ key | default(omit) }}"
            http_proxy: "{{ proxy }}"
            no_proxy: "{{ hosts | join(',') }}"
            dns_nameserver: "{{ loop }}"
        {% endif %}
        """
    result = convert_sources("osa", templates, "site: {name: east}\nflavors: [small]\nloop: '{{ loop }}'")
    assert result.stack["magnum"] == {"templates": {"k8s-east": {"image": "coreos", "flavor": "small"}}}
    for expected_note in ("1.src:3: omitted: Jinja's `if`", "line 9 cannot be resolved", "line 10 cannot be resolved"):
        assert expected_note in result.notes


@pytest.mark.parametrize("variables", ["other: 1", "site: {}", "site: {image: '{{ name | lower }}'}"])
def test_jinja_default_for_unresolved_variable_is_reported_as_assumed(convert_sources, variables):
    result = convert_sources(
        "osa", "magnum_cluster_templates: [{image: \"{{ site.image | default('coreos') }}\"}]", variables
    )
    assert "image: coreos" in result.text
    assert "assumed: the default value, because no file defines `site.image`" in result.notes


def test_variables_without_cluster_are_rejected(convert_sources):
    with pytest.raises(OsclusterError, match="defines no cluster"):
        convert_sources("osa", "magnum_cluster_templates: []\nopenstack_resources_coe: {}")


def test_variables_exceeding_expansion_limit_are_rejected(convert_sources):
    exponential_variables = "".join(f"v{n}: ['{{{{ v{n + 1} }}}}', '{{{{ v{n + 1} }}}}']\n" for n in range(40))
    with pytest.raises(OsclusterError, match="expand to more than"):
        convert_sources("osa", exponential_variables + "magnum_cluster_templates: '{{ v0 }}'")
