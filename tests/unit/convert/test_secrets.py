import pytest

from oscluster.convert import convert_files
from oscluster.errors import OsclusterError

SECRET = "hunter"  # A plain word, so that only its context identifies it as a secret.
TOKEN = "3f9a1c7e5b2d4f6a8c0e1b3d5f7a9c2e"
URL = f"https://me:{SECRET}@example.org"
PRIVATE_KEY = rf'"-----BEGIN OPENSSH PRIVATE KEY-----\n{SECRET}\n-----END OPENSSH PRIVATE KEY-----"'
PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl me@host"
HEAT_TEMPLATE = f"""
parameters:
  concealed: {{hidden: true, default: {SECRET}}}
  db_password: {{default: {SECRET}}}
  database: {{type: json, default: {{password: {SECRET}}}}}
resources:
  admin_token: {{type: OS::Heat::Value, properties: {{value: {SECRET}}}}}
  nested: {{type: nested.yaml}}
  db: {{type: OS::Nova::Server, properties: {{image: i, flavor: f, %s}}}}
"""


def render_osa_template(entries):
    return f"db_password: {SECRET}\nmagnum_cluster_templates: [{{name: k8s, image: i, {entries}}}]"


def assert_secrets_omitted(result):
    output = result.text + result.notes
    assert SECRET not in output and TOKEN not in output
    assert "omitted" in result.notes


@pytest.mark.parametrize(
    "properties",
    [
        f"admin_pass: {SECRET}",
        f"user_data: echo {SECRET}",
        f"metadata: {{api_token: {SECRET}}}",
        f"metadata: {{clientKey: {SECRET}}}",
        f"metadata: {{join: {TOKEN}}}",
        f"metadata: {{options: PASSWORD={SECRET}}}",
        f"metadata: {{'{URL}': a}}",
        f"metadata: {{map_merge: {{repeat: {{for_each: {{K: ['{URL}']}}, template: {{K: a}}}}}}}}",
        "metadata: {a: {get_param: concealed}}",
        "metadata: {a: {get_param: db_password}}",
        "metadata: {a: {get_param: [database, password]}}",
        "metadata: {a: {get_attr: [admin_token, value]}}",
        "metadata: {a: {get_attr: [nested, root_password]}}",
        f"metadata: {{a: {{str_replace: {{template: $password, params: {{$password: {SECRET}}}}}}}}}",
        f"metadata: {{a: {{str_split: ['@', '{URL}', 0]}}}}",
        f"metadata: {{a: !{SECRET} }}",
    ],
)
def test_secret_in_heat_server_property_is_omitted(convert_sources, write_file, properties):
    write_file("nested.yaml", f"outputs: {{root_password: {{value: {SECRET}}}}}")
    result = convert_sources("heat", HEAT_TEMPLATE % properties)
    assert_secrets_omitted(result)
    assert "metadata" not in result.text


@pytest.mark.parametrize(
    ("source_format", "text"),
    [
        ("heat", f"resources: {{db: {{type: '{URL}/db.yaml', properties: {{image: i}}}}, x: {{type: '{URL}'}}}}"),
        (
            "heat",
            f"resources: {{key: {{type: OS::Nova::KeyPair, properties: {{public_key: {PRIVATE_KEY}}}}},"
            " db: {type: OS::Nova::Server}}",
        ),
        ("tripleo", f"parameter_defaults: {{AdminPassword: {SECRET}, ServerMetadata: {{root_password: {SECRET}}}}}"),
        ("tripleo", f"parameter_defaults: {{ControllerIPs: {{ctlplane: ['{URL}']}}}}"),
        ("tripleo", f"- {{name: Controller, CountDefault: 1, networks: {{'{URL}': a}}}}"),
        ("osa", render_osa_template(f"http_proxy: '{URL}'")),
        ("osa", render_osa_template(f"keypair: !vault {SECRET}")),
        ("osa", render_osa_template(f"labels: {{grafana_admin_passwd: {SECRET}, db: '{{{{ db_password }}}}'}}")),
        ("osa", render_osa_template(f"labels: 'a=1,grafana_admin_passwd={SECRET}'")),
        ("osa", render_osa_template(f"clusters: [{{name: c, discovery_url: 'https://example.org/{TOKEN}'}}]")),
        ("kubespray", f'number_of_k8s_nodes = 1\npassword = "{SECRET}"\npublic_key_path = {PRIVATE_KEY}'),
        ("kubespray", f'number_of_k8s_nodes = 1\nk8s_masters = {{ "{URL}" = {{}} }}'),
    ],
)
def test_secret_in_source_is_omitted(convert_sources, source_format, text):
    assert_secrets_omitted(convert_sources(source_format, text))


def test_secret_label_in_label_string_does_not_remove_other_labels(convert_sources):
    result = convert_sources("osa", render_osa_template(f"labels: 'a=1,admin_passwd={SECRET},use_token=true'"))
    assert result.stack["magnum"]["templates"]["k8s"]["labels"] == {"a": "1", "use_token": "true"}


@pytest.mark.parametrize(
    ("source_format", "text"),
    [
        ("heat", f"parameters: {{password: {SECRET}}}\nresources: {{db: {{type: {{get_param: password}}}}}}"),
        ("tripleo", f"parameter_defaults: {{ControllerCount: {TOKEN}}}"),
        ("osa", f"magnum_cluster_templates: [{TOKEN}]"),
        ("kubespray", f'number_of_k8s_nodes = "{SECRET}2X!"'),
    ],
)
def test_type_error_does_not_quote_secret(convert_sources, source_format, text):
    with pytest.raises(OsclusterError, match="the value is not") as exception_info:
        convert_sources(source_format, text)
    assert SECRET not in str(exception_info.value) and TOKEN not in str(exception_info.value)


@pytest.mark.parametrize(
    "override",
    [
        f"ssh.public_key={PRIVATE_KEY}",
        f"defaults.metadata.api_key={SECRET}",
        f"defaults.metadata={{api_key: {SECRET}}}",
        f"defaults.zones=['{URL}']",
        f"defaults.metadata.proxy={URL}",
        f"{URL}=1",
    ],
)
def test_override_with_secret_is_rejected_without_quoting_it(heat_template, override):
    with pytest.raises(OsclusterError, match="--set") as exception_info:
        convert_files("heat", [heat_template], [override])
    assert SECRET not in str(exception_info.value)


def test_public_keys_ids_and_proxies_without_credentials_are_converted(convert_sources, heat_template):
    result = convert_sources("heat", heat_template, overrides=[f"ssh.public_key={PUBLIC_KEY}"])
    assert result.stack["ssh"] == {"public_key": PUBLIC_KEY}
    source = render_osa_template(f"fixed_network: {TOKEN}, http_proxy: 'http://proxy:3128'")
    result = convert_sources("osa", source, overrides=["magnum.templates.k8s.https_proxy=http://proxy:3129"])
    assert result.stack["magnum"]["templates"]["k8s"] == {
        "image": "i",
        "network": TOKEN,
        "http_proxy": "http://proxy:3128",
        "https_proxy": "http://proxy:3129",
    }
