"""Translate the launch configuration of an `OS::Heat::InstanceGroup` to the definition of a Nova server."""

from oscluster.convert.common.source_map import SourceMap

SERVER_KEYS_BY_LAUNCH_KEY = {
    "ImageId": "image",
    "InstanceType": "flavor",
    "KeyName": "key_name",
    "UserData": "user_data",
    "SecurityGroups": "security_groups",
}


def build_server_definition(group: SourceMap, launch_configuration: SourceMap) -> SourceMap:
    """Return a member's definition, given the properties of the `group` and of its `launch_configuration`."""
    properties = SourceMap(group.notes, launch_configuration.location)
    launch_configuration.mark_read(*SERVER_KEYS_BY_LAUNCH_KEY)
    for launch_key, server_key in SERVER_KEYS_BY_LAUNCH_KEY.items():
        if launch_key in launch_configuration:
            location = launch_configuration.get_location(launch_key)
            properties.set_entry(server_key, launch_configuration[launch_key], location)
    properties["scheduler_hints"] = _read_pairs(launch_configuration, "NovaSchedulerHints")
    properties["metadata"] = _read_pairs(group, "Tags")
    definition = SourceMap(group.notes, group.location)
    definition.set_entry("type", "OS::Nova::Server", group.location)
    definition.set_entry("properties", properties, group.location)
    return definition


def _read_pairs(source: SourceMap, key: str) -> SourceMap:
    """Return the list of `{Key, Value}` at `key` as a map."""
    entries = SourceMap(source.notes, source.get_location(key))
    for pair in source.get_maps(key):
        if name := pair.get_string("Key"):
            entries.add_parsed_entry(name, pair.get("Value"), pair.get_location("Value"))
    return entries
