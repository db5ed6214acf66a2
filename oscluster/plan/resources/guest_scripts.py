"""The shell scripts of the generated cloud-config. Their size counts towards Nova's limit, so they have no comments."""

# Usage: sh SCRIPT once|watch VERSION/ADDRESS...
# Delete the default routes of that IP version on the interface that has ADDRESS. `watch` repeats that whenever one
# appears: after a lease, a router advertisement, or a restart of any network manager.
# A route that uses a nexthop object matches only by its ID. Without `via`, Linux deletes a whole multipath route.
DEFAULT_ROUTES_SCRIPT = """\
delete_routes() {
  for target; do
    route="ip -${target%/*} -o route"
    device=$(ip -o address show to "${target#*/}" | awk '{print $2; exit}')
    $route show default | grep -oE "(nhid [0-9]+ )?via [^ ]+ dev $device " | while read -r key value _; do
      case $key in nhid) $route del default nhid "$value" ;; *) $route del default via "$value" dev "$device" ;; esac
    done
  done
}
mode=$1
shift
delete_routes "$@"
[ "$mode" = once ] || { ip monitor address route & sleep 1; echo default; wait; } | while read -r event; do
  case $event in Deleted*) ;; *default* | *" inet "*) delete_routes "$@" ;; esac
done
"""

# Usage: sh SCRIPT [DEVICE DIRECTORY FILESYSTEM new|old]...
# Mount each volume, and retry until that succeeds. Format only a volume that this server has never mounted, that has
# no signature (`blkid` exits with 2), and that starts with 64 MiB of zeros. A blank encrypted volume reads as random
# bytes, so a `new` one may be incompressible instead. `new` alone proves nothing: a rebuild or an evacuation reuses the
# user data with a new root disk. Both tests include the length, so neither takes a read error for a blank volume.
MOUNT_SCRIPT = """\
checksum() { head -c 67108864 "$1" | cksum; }
is_random() { [ "$(head -c 8388608 "$1" | gzip -1 | wc -c)" -ge 8388608 ]; }
is_blank() {
  blkid -p "$1" > /dev/null
  [ $? = 2 ] && { [ "$(checksum "$1")" = "$(checksum /dev/zero)" ] || { [ "$2" = new ] && is_random "$1"; }; }
}
mount_volume() {
  mountpoint -q "$2" && return
  grep -qs "^$1 " /etc/fstab || ! is_blank "$1" "$4" || "mkfs.$3" -q "$1" || return
  mkdir -p "$2" && mount "$1" "$2"
}
while [ $# -gt 0 ]; do
  [ -e "$1" ] || echo "waiting for $1"
  until [ -e "$1" ]; do sleep 1; done
  until mount_volume "$@"; do echo "cannot mount $1 at $2; retrying"; sleep 10; done
  grep -qs "^$1 " /etc/fstab || echo "$1 $2 auto nofail,x-systemd.before=local-fs.target 0 2" >> /etc/fstab
  shift 4
done
"""
