"""Cinder's API, scheduler and one fake volume backend per zone."""

import os
from pathlib import Path
from wsgiref.types import WSGIApplication

from ..guests.cinder import store_volumes_in_files
from ..guests.layout import GuestLayout
from ..layout import ZONES
from ..patching import do_nothing, load_application
from ..tuning import disable_message_polling


def start_service() -> WSGIApplication:
    """Start Cinder and return its WSGI application."""
    os.environ["OS_CINDER_DISABLE_EVENTLET_PATCHING"] = "1"
    from cinder import monkey_patch

    monkey_patch.patch(backend="threading")
    application = load_application("cinder.wsgi.api")
    from cinder import service
    from cinder.tests.fake_driver import FakeLoggingVolumeDriver

    disable_message_polling()
    FakeLoggingVolumeDriver.clone_image = lambda *_, **__: (None, True)  # Skip the image download.
    FakeLoggingVolumeDriver.extend_volume = do_nothing
    if GuestLayout(Path.cwd()).is_enabled:
        store_volumes_in_files()
    service.Service.create(binary="cinder-scheduler").start()
    for zone in ZONES:
        service.Service.create(
            host=f"store@{zone}", service_name=zone, binary="cinder-volume", coordination=True
        ).start()
    return application
