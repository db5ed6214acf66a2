"""A StackHarness whose nodes boot. A node is named as in the stack outputs, such as `workers-0`."""

from oscluster.sandbox.daemon.guests.container import Container
from oscluster.sandbox.daemon.guests.layout import OPERATOR_ADDRESS, OTHER_OPERATOR_ADDRESS
from oscluster.sandbox.daemon.guests.linux import is_in_namespace
from tests.e2e.guests.probes import Host
from tests.e2e.harness import StackHarness
from tools.guests import wait_for_boot

SSH_OPTIONS = """
Host *
  IdentityFile {directory}/ssh_key
  UserKnownHostsFile {directory}/known_hosts
  StrictHostKeyChecking accept-new
  BatchMode yes
  ConnectTimeout 20
"""


class GuestHarness(StackHarness):
    @property
    def operator(self):
        """A host outside the cloud, in 203.0.113.0/24: the `ssh.allow_from` of BASE_STACK_FILE and the examples."""
        return Host("operator", self.sandbox.guest_layout.operator_namespace, OPERATOR_ADDRESS)

    @property
    def other_operator(self):
        """A host outside the cloud, in 192.0.2.0/24."""
        return Host("other operator", self.sandbox.guest_layout.operator_namespace, OTHER_OPERATOR_ADDRESS)

    def run(self, *command, **options):
        assert is_in_namespace(self.sandbox.guest_layout.operator_namespace), "the thread is outside the sandbox"
        return super().run(*command, **options)

    def get_container(self, node):
        """Return the container of the node's current server. `set_frozen(True)` simulates a hung guest."""
        return Container(self.sandbox.guest_layout, self.get_servers_by_name()[node]["id"])

    def get_host(self, node):
        """Return `node` as a source or server of probes."""
        return Host(node, self.get_container(node).namespace)

    def wait_for_boot(self, *nodes):
        """Wait for cloud-init on `nodes`, by default all, and assert that it reports no error."""
        for node in nodes or self.get_servers_by_name():
            container = self.get_container(node)
            wait_for_boot(self.sandbox, container.directory.name)
            assert container.read_boot_errors() == [], f"{node}: {container.console_log.read_text(errors='replace')}"

    def run_on_node(self, node, script, **options):
        """Run the shell `script` as root on `node`, without using the network. `options` are those of `run`."""
        return self.run(*self.get_container(node).build_command("sh", "-ec", script), **options)

    def write_ssh_config(self):
        """Write the exported SSH config, with the stack's key and no known host, and return its path."""
        (key_path := self.directory / "ssh_key").touch(0o600)
        key_path.write_text(self.get_outputs()["ssh_private_key"])
        (self.directory / "known_hosts").write_text("")
        exported_config = self.run_oscluster("export", "ssh-config", self.stack).stdout
        (path := self.directory / "ssh_config").write_text(
            exported_config + SSH_OPTIONS.format(directory=self.directory)
        )
        return path

    def run_ssh(self, hostname, script, **options):
        """Run `script` over SSH on `hostname`, such as `trial-workers-0`. Call `write_ssh_config` first."""
        return self.run("ssh", "-q", "-F", self.directory / "ssh_config", hostname, script, **options)

    def delete_servers(self):
        """Delete the project's servers, so that their guests use no more CPU or memory."""
        for server in self.list_servers():
            self.cloud.compute.delete(f"/servers/{server['id']}")
