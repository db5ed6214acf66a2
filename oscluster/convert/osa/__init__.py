"""Reader for the Magnum variables of OpenStack-Ansible."""
