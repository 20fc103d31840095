"""A STAC API and a file server on loopback."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import numpy as np

from tests.products import classes, rectangle, write

PAGE = 2


class Server(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.url = folder, f"http://127.0.0.1:{self.server_port}"
        self.items, self.requests, self.sent = [], [], 0
        self.next_url = self.url
        self.interfere = lambda request: None  # May give a status and headers to answer with.

    def paths(self, part):
        return [request.path for request in self.requests if part in request.path]

    def publish(self, day, bands, url=None, cloud=9, clear=4):
        """An item like Earth Search's of Sentinel-2, whose files this server holds."""
        name, assets = f"S2A_{day}", {}
        layers = {key: np.rint(bands[key] * 1e4 + 1000).astype("u2") for key in ("red", "nir")}
        layers["swir16"] = np.rint(bands["swir1"] * 1e4 + 1000).astype("u2")[::2, ::2]
        layers["scl"] = classes(bands["red"].shape, clear, cloud)[::2, ::2]
        for key, values in layers.items():
            pixel = 10 * len(bands["red"]) // len(values)
            tiles = {"tiled": True, "blockxsize": 64, "blockysize": 64}
            write(self.folder / name / f"{key}.tif", values, pixel, **tiles)
            scaling = {"nodata": 0} | ({} if key == "scl" else {"scale": 1e-4, "offset": -0.1})
            assets[key] = {"href": f"{url or self.url}/{name}/{key}.tif", "raster:bands": [scaling]}
        return {
            "id": name,
            "collection": "l2a",
            "geometry": rectangle(0, 0, *bands["red"].shape),
            "properties": {"datetime": f"{day}T09:20:31.024Z"},
            "assets": assets,
        }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, parts = self.server, urlsplit(self.path)
        server.requests.append(self)
        file = server.folder / parts.path.removeprefix("/bucket").lstrip("/")
        if instead := server.interfere(self):
            self.answer(*instead)
        elif parts.path == "/v1/search":
            self.answer(200, {}, json.dumps(self.page(dict(parse_qsl(parts.query)))).encode())
        elif file.is_file():
            data = file.read_bytes()
            first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            span = f"bytes {first}-{min(last, len(data) - 1)}/{len(data)}"
            self.answer(206, {"Content-Range": span}, data[first : last + 1])
        else:
            self.answer(404, {})

    def page(self, query):
        """Newest first, as most catalogues answer."""
        since, start = query["datetime"][:10], int(query.get("start", 0))
        items = sorted(self.server.items, key=lambda item: item["id"], reverse=True)
        items = [item for item in items if item["properties"]["datetime"] >= since]
        onward = f"{self.server.next_url}/v1/search?{urlencode(query | {'start': start + PAGE})}"
        links = [{"rel": "next", "href": onward}] if items[start + PAGE :] else []
        return {"features": items[start : start + PAGE], "links": links}

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.server.sent += len(body)
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(folder):
    with Server(folder) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
