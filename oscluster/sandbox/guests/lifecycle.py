"""Start and stop of the parts that guests add to a sandbox."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from oscluster.sandbox import startup
from oscluster.sandbox.daemon.guests.layout import GuestLayout
from oscluster.sandbox.guests import images, network
from oscluster.sandbox.progress import READY, ProgressCallback
from oscluster.sandbox.runtime import ensure_runtime


def install_dependencies(report: ProgressCallback) -> tuple[Path, Path]:
    """Return the guests' image and the network's programs. Install OpenStack concurrently."""
    with ThreadPoolExecutor() as executor:
        image, programs, runtime = (
            executor.submit(install, report)
            for install in (images.ensure_guest_image, images.ensure_network_programs, ensure_runtime)
        )
    runtime.result()
    return image.result(), programs.result()


def start_infrastructure(layout: GuestLayout, report: ProgressCallback) -> None:
    """Create the guests' directories and start the network."""
    startup.initialize_directory(layout.root)
    for directory in (layout.servers_directory, layout.volumes_directory, layout.shared_directory):
        directory.mkdir(parents=True, exist_ok=True)
    for link, target in zip((layout.image, layout.programs), install_dependencies(report), strict=True):
        link.unlink(missing_ok=True)
        link.symlink_to(target)
    report("network", "starting")
    network.start_network(layout)
    report("network", READY)
