import asyncio
from types import SimpleNamespace

from oscluster.engine import boot_watcher


def test_port_is_polled_only_until_it_has_the_new_server(monkeypatch):
    monkeypatch.setattr(boot_watcher, "_MIN_POLL_SECONDS", 0)
    device_ids, statuses, paths = ["old", "", "new"], ["BUILD", "BUILD", "ACTIVE"], []

    def get_object(service, path):
        paths.append(path)
        if service == "network":
            return {"port": {"device_id": device_ids.pop(0)}}
        return {"server": {"id": "new", "name": "lab-workers-0", "status": statuses.pop(0)}}

    async def wait_for_boot():
        watcher = boot_watcher.BootWatcher(SimpleNamespace(get=get_object))
        return await watcher.wait_for_boot(asyncio.Future(), "port", "old")

    assert asyncio.run(wait_for_boot()).id == "new"
    assert paths == ["ports/port"] * 3 + ["servers/new"] * 3
