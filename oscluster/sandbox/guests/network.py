"""The sandbox's network namespaces, and the OVN, Open vSwitch and DNS daemons in them.

No namespace has a link to the host's network.
"""

import shutil
from ipaddress import IPv4Network
from pathlib import Path

from oscluster.sandbox import processes
from oscluster.sandbox.daemon.guests import linux
from oscluster.sandbox.daemon.guests.devices import disable_checksum_offload
from oscluster.sandbox.daemon.guests.layout import (
    DEFAULT_RESOLVER,
    OPERATOR_ADDRESS,
    OPERATOR_HOSTNAME,
    OTHER_OPERATOR_ADDRESS,
    PHYSICAL_NETWORKS,
    PUBLIC_RESOLVERS,
    GuestLayout,
)
from oscluster.sandbox.daemon.guests.linux import run_command
from oscluster.sandbox.daemon.layout import EXTERNAL_NETWORKS

SCHEMAS = {"ovnnb_db": "ovn/ovn-nb", "ovnsb_db": "ovn/ovn-sb", "db": "openvswitch/vswitch"}
DAEMONS = (*SCHEMAS, "ovs-vswitchd", "ovn-northd", "ovn-controller", "dnsmasq")
DIRECTORY_VARIABLES = ("OVN_RUNDIR", "OVN_SYSCONFDIR", "OVS_RUNDIR", "OVS_SYSCONFDIR")
# The shell stays, to hold the lock on the PID file: dnsmasq closes the descriptors that it inherits.
DAEMON_SCRIPT = 'echo $$ > "$0/cgroup.procs" && "$@"; exit'


def is_running(layout: GuestLayout) -> bool:
    """Return whether the namespaces exist and every daemon is running."""
    return layout.operator_namespace.exists() and all(processes.is_running(layout.root, name) for name in DAEMONS)


def start_network(layout: GuestLayout) -> None:
    """Create the namespaces and start the daemons. Nothing of an earlier start may remain."""
    layout.run_directory.mkdir(mode=0o700)
    layout.services_cgroup.mkdir(parents=True)
    for namespace in (layout.switch_namespace, layout.operator_namespace):
        run_command("ip", "netns", "add", namespace.name)
        run_command("ip", "-netns", namespace.name, "link", "set", "lo", "up")
    with linux.enter_namespace(layout.switch_namespace):
        Path("/proc/sys/net/ipv6/conf/default/disable_ipv6").write_text("1")
        _start_ovn(layout)
        for name in PHYSICAL_NETWORKS:
            _connect_physical_network(layout, name)
    with linux.enter_namespace(layout.operator_namespace):
        _configure_operator(layout)


def delete_network(layout: GuestLayout) -> None:
    """Kill every process of the sandbox, and delete its kernel objects. It finds them by name, so it needs no state."""
    if not layout.run_directory.exists():  # It is created first and deleted last.
        return
    linux.delete_cgroup(layout.cgroup)
    for name in DAEMONS:
        processes.stop_service(layout.root, name)
    linux.detach_loop_devices(layout.volumes_directory)
    for namespace in linux.NAMESPACE_DIRECTORY.glob(f"{layout.name}-*"):
        run_command("ip", "netns", "delete", namespace.name)
    shutil.rmtree(layout.run_directory)


def _start_ovn(layout: GuestLayout) -> None:
    log_options = ("-vsyslog:off", "-vconsole:warn")
    for name, schema in SCHEMAS.items():
        # The other databases are derived from the northbound one.
        path = (layout.root / "db" if name == "ovnnb_db" else layout.run_directory) / f"{name}.db"
        if not path.exists():
            schema_path = layout.programs.resolve().parent / f"root/usr/share/{schema}.ovsschema"
            run_command(layout.programs / "ovsdb-tool", "create", path, schema_path)
        remote = f"--remote=p{layout.get_database_address(name)}"
        _spawn_daemon(layout, name, "ovsdb-server", str(path), remote, *log_options)
    chassis = {
        "system-id": "sandbox",
        "hostname": "sandbox",
        "ovn-remote": layout.get_database_address("ovnsb_db"),
        "ovn-bridge-datapath-type": "netdev",
        "ovn-encap-type": "geneve",
        "ovn-encap-ip": "127.0.0.1",
        "ovn-bridge-mappings": ",".join(f"{name}:br-{name}" for name in PHYSICAL_NETWORKS),
        "ovn-cms-options": "enable-chassis-as-gw",
    }
    external_ids = [f'external_ids:{key}="{value}"' for key, value in chassis.items()]
    run_command(*layout.build_vsctl_command("--no-wait", "init", "--", "set", "Open_vSwitch", ".", *external_ids))
    _spawn_daemon(layout, "ovs-vswitchd", "ovs-vswitchd", "--disable-system", *log_options)
    for name in ("ovn-northd", "ovn-controller"):
        _spawn_daemon(layout, name, name, *log_options)


def _connect_physical_network(layout: GuestLayout, name: str) -> None:
    """Create the bridge of the physical network `name`, with a link of that name in the operator namespace."""
    peer = ["peer", "name", name, "netns", layout.operator_namespace.name]
    run_command("ip", "link", "add", name, "up", "type", "veth", *peer)
    bridge = f"br-{name}"
    set_datapath = ["set", "Bridge", bridge, "datapath_type=netdev"]
    run_command(*layout.build_vsctl_command("add-br", bridge, "--", *set_datapath, "--", "add-port", bridge, name))


def _configure_operator(layout: GuestLayout) -> None:
    for name in PHYSICAL_NETWORKS:
        disable_checksum_offload(layout, name)
        run_command("ip", "link", "set", name, "up")
    for address in (OPERATOR_ADDRESS, OTHER_OPERATOR_ADDRESS, *PUBLIC_RESOLVERS):
        run_command("ip", "address", "add", f"{address}/32", "dev", "lo")
    for name, cidr in EXTERNAL_NETWORKS.items():
        network = IPv4Network(cidr)
        run_command("ip", "address", "add", f"{network[1]}/{network.prefixlen}", "dev", name, "noprefixroute")
        run_command("ip", "route", "add", cidr, "dev", name, "src", OPERATOR_ADDRESS)
    _spawn_daemon(
        layout,
        "dnsmasq",
        *("dnsmasq", "--keep-in-foreground", "--conf-file=/dev/null", "--pid-file=", "--log-facility=-"),
        *("--no-resolv", "--no-hosts", "--local=/#/", f"--host-record={OPERATOR_HOSTNAME},{OPERATOR_ADDRESS}"),
        "--bind-interfaces",
        f"--listen-address={','.join([DEFAULT_RESOLVER, *PUBLIC_RESOLVERS])}",
    )


def _spawn_daemon(layout: GuestLayout, name: str, program: str, *arguments: str) -> None:
    command: list[str | Path] = ["sh", "-c", DAEMON_SCRIPT, layout.services_cgroup, layout.programs / program]
    variables = dict.fromkeys(DIRECTORY_VARIABLES, str(layout.run_directory))
    processes.spawn_command(layout.root, name, [*command, *arguments], variables)
