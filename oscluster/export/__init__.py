"""The stack outputs, and their conversion to Ansible inventories, SSH configs and hosts files."""
