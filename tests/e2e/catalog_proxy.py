"""A loopback proxy of the sandbox's Keystone that adds an empty region to the catalog, for its own clients only."""

import json
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

EMPTY_REGION = "RegionTwo"


def add_empty_region(catalog, proxy_address):
    for service in catalog:
        for endpoint in list(service["endpoints"]):
            url = f"http://{proxy_address}/empty{urlsplit(endpoint['url']).path}"
            service["endpoints"].append(endpoint | {"region": EMPTY_REGION, "region_id": EMPTY_REGION, "url": url})


@contextmanager
def serve_catalog_proxy(auth_url):
    """Yield the proxy's auth URL, and a list of the requests that reach `EMPTY_REGION`, which returns 404."""
    keystone, empty_region_requests = urlsplit(auth_url), []

    class Handler(BaseHTTPRequestHandler):
        def handle_request(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.path.startswith("/empty"):
                empty_region_requests.append((self.command, self.path))
                return self.send_error(404)
            with closing(HTTPConnection(keystone.netloc)) as connection:
                connection.request(self.command, self.path, body, {"Content-Type": "application/json"})
                response = connection.getresponse()
                content = json.load(response)
            add_empty_region(content.get("token", {}).get("catalog", ()), self.headers["Host"])
            self.send_response_only(response.status)
            self.send_header("Content-Type", "application/json")
            self.send_header("X-Subject-Token", response.getheader("X-Subject-Token", ""))
            self.end_headers()
            return self.wfile.write(json.dumps(content).encode())

        do_GET = do_POST = do_PUT = do_DELETE = handle_request  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v3", empty_region_requests
        finally:
            server.shutdown()
