"""Servers that boot as system containers, on Neutron's OVN driver.

`layout`, `linux` and `container` need only the standard library, so oscluster imports them too.
"""
