"""A package index that serves folders of wheels, in the simple form that pip and uv read.

As a script: index.py PORT LOGIN FOLDER..., where LOGIN is USER:PASSWORD or empty.
"""

import base64
import re
import shutil
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote


class _Handler(BaseHTTPRequestHandler):
    def _answer(self, status, size=0, kind="text/html"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(size))
        self.end_headers()

    def do_GET(self):
        server, name = self.server, unquote(self.path.strip("/").rpartition("/")[2])
        wheels = {path.name: path for folder in server.folders for path in Path(folder).glob("*.whl")}
        versions = [each for each in wheels if re.sub(r"[_.]+", "-", each.partition("-")[0]).lower() == name]
        if (
            server.login
            and self.headers["Authorization"] != f"Basic {base64.b64encode(server.login.encode()).decode()}"
        ):
            self._answer(401)
        elif name in wheels:
            server.before_a_download(name)
            self._answer(200, wheels[name].stat().st_size, "application/octet-stream")
            with wheels[name].open("rb") as file:
                shutil.copyfileobj(file, self.wfile)
        elif versions:
            page = "".join(f'<a href="/files/{quote(each)}">{each}</a>\n' for each in versions).encode()
            self._answer(200, len(page))
            self.wfile.write(page)
        else:
            self._answer(404)

    def do_HEAD(self):
        self._answer(200)  # with no Accept-Ranges, so that a client takes whole files

    def log_message(self, *_):
        pass


class Index(ThreadingHTTPServer):
    def __init__(self, address, folders, login=""):
        super().__init__(address, _Handler)
        self.folders, self.login, self.downloads = folders, login, []
        self.before_a_download = self.downloads.append

    def handle_error(self, *_):
        pass  # a client hangs up once it has a wheel's metadata


if __name__ == "__main__":
    index = Index(("", int(sys.argv[1])), sys.argv[3:], sys.argv[2])
    print("serving", flush=True)
    index.serve_forever()
