"""A node's user data: the user's template, and the cloud-config that oscluster adds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
lazy from email import message_from_string
lazy from email.message import Message
lazy from email.mime.multipart import MIMEMultipart
lazy from email.mime.text import MIMEText

from oscluster.plan.resources.cloud_config import CloudConfig
from oscluster.spec.parsing.layers import format_unread_placeholder
from oscluster.spec.parsing.placeholders import fill_placeholders, find_placeholders, get_filled_length

# Nova's limit is 65,535 bytes after base64 encoding.
MAX_USER_DATA_BYTES = 49_149
# cloud-init parses user data as MIME if it has `MIME-Version` in this many leading bytes.
_MIME_DETECTION_BYTES = 4096
_CLOUD_INIT_PREFIXES = ("#cloud-config", "#!", "#include", "#cloud-boothook", "#part-handler", "## template: jinja")
_TALOS_PREFIX = "#!talos"
_LONGEST_ADDRESS = "255.255.255.255"
_LONGEST_UUID = "0" * 36
# By default, cloud-init would replace the user's lists with the generated ones.
_MERGE_TYPE = "list(append)+dict(no_replace,recurse_list)+str()"
# The name that udev gives a volume, by the image's `hw_disk_bus`. Only SCSI has the full serial number.
_DEVICE_NAME_FORMATS = {
    "virtio": "virtio-{:.20}",
    "scsi": "scsi-0QEMU_QEMU_HARDDISK_{}",
    "sata": "ata-QEMU_HARDDISK_{:.20}",
    "ide": "ata-QEMU_HARDDISK_{:.20}",
}


@dataclass(frozen=True, kw_only=True, slots=True)
class UserData:
    template: str = field(default="", repr=False)
    values: Mapping[str, str] = field(default=frozendict(), repr=False)
    cloud_config: CloudConfig = field(default_factory=CloudConfig)
    disk_bus: str = ""

    @property
    def resource_placeholders(self) -> list[str]:
        """The placeholders whose values are known only after the ports and volumes are created."""
        names = dict.fromkeys([*find_placeholders(self.template), *self.cloud_config.placeholders])
        return [name for name in names if name.startswith(("address:", "endpoint:", "volume:"))]

    def render(self, resource_values: Mapping[str, str]) -> str:
        """Return `template` filled and combined with `cloud_config`. `resource_values` has addresses and volume IDs."""
        values = self._merge_values(resource_values)
        text, cloud_config = fill_placeholders(self.template, values), self.cloud_config.render(values)
        return _build_multipart(text, cloud_config) if text and cloud_config else text or cloud_config

    def get_size_bytes(self) -> int:
        """Return the rendered size with the longest addresses. Above the limit, it is only a lower bound."""
        resource_values = {
            name: _LONGEST_UUID if name.startswith("volume:") else _LONGEST_ADDRESS
            for name in self.resource_placeholders
        }
        length = get_filled_length(self.template, self._merge_values(resource_values))
        return length if length > MAX_USER_DATA_BYTES else len(self.render(resource_values).encode())

    def _merge_values(self, resource_values: Mapping[str, str]) -> dict[str, str]:
        return {**self.values} | {
            name: format_device_path(value, self.disk_bus) if name.startswith("volume:") else value
            for name, value in resource_values.items()
        }


def format_device_path(volume_id: str, disk_bus: str) -> str:
    """Return the stable path of a volume in a guest whose image has the `hw_disk_bus` `disk_bus`."""
    name_format = _DEVICE_NAME_FORMATS.get(disk_bus, _DEVICE_NAME_FORMATS["virtio"])
    return f"/dev/disk/by-id/{name_format.format(volume_id)}"


def is_cloud_init_format(template: str, values: Mapping[str, str]) -> bool:
    """Return whether cloud-init can read `template`, filled with `values`. True if the text is unknown."""
    truncated_values = {name: value[:_MIME_DETECTION_BYTES] for name, value in values.items()}
    text = fill_placeholders(template[:_MIME_DETECTION_BYTES], truncated_values)
    start = text.lstrip().lower()
    if not start or text.startswith(("%secret:", format_unread_placeholder(""))):
        return True
    return (start.startswith(_CLOUD_INIT_PREFIXES) and not start.startswith(_TALOS_PREFIX)) or bool(_parse_mime(text))


def _parse_mime(text: str) -> Message | None:
    """Return `text` as a message if it has MIME headers. Other text can mention them, or look like a header."""
    prefix = text.encode()[:_MIME_DETECTION_BYTES].lower()
    message = message_from_string(text) if prefix.startswith(b"content-type:") or b"mime-version:" in prefix else None
    return message if message and ("Content-Type" in message or "MIME-Version" in message) else None


def _build_multipart(user_text: str, cloud_config: str) -> str:
    message = MIMEMultipart(boundary=sha256(user_text.encode()).hexdigest()[:32])
    message.attach(_parse_mime(user_text) or MIMEText(user_text))
    generated_part = MIMEText(cloud_config, "cloud-config")
    generated_part["Merge-Type"] = _MERGE_TYPE
    message.attach(generated_part)
    return message.as_string()
