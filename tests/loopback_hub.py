"""As much of the Hugging Face hub as `huggingface_hub` and `datasets` ask for, on 127.0.0.1."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

COMMIT = "c0ffee" + "0" * 34
API = re.compile(r"/api/(?:models|datasets)/([^/]+/[^/]+)(?:/([\w-]+)/[^/]+/?(.*))?")
FILE = re.compile(r"/(?:datasets/)?([^/]+/[^/]+)/resolve/[^/]+/(.+)")


class LoopbackHub(ThreadingHTTPServer):
    """Serves `repos`, which maps an id to its files' bytes, and refuses any other id."""

    def __init__(self, cache):
        super().__init__(("127.0.0.1", 0), Handler)
        self.repos = {}
        self.requests = []
        self.env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "HF_HOME": str(cache),
            "HF_HUB_CACHE": str(cache / "hub"),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_OFFLINE": "0",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            "NO_PROXY": "127.0.0.1",
        }

    def add_folder(self, repo, folder):
        files = (path for path in folder.rglob("*") if path.is_file())
        self.repos[repo] = {
            path.relative_to(folder).as_posix(): path.read_bytes() for path in files
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        path = unquote(url.path)
        self.server.requests.append(path)
        match = API.fullmatch(path) or FILE.fullmatch(path)
        files = self.server.repos.get(match[1]) if match else None
        if files is None:
            self.reply(403)
        elif match.re is FILE:
            self.send_file(files.get(match[2]))
        elif match[2] == "tree":
            deep = parse_qs(url.query).get("recursive", [""])[0].lower() == "true"
            self.send_json(listing(files, match[3], deep))
        elif match[2] == "paths-info":
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            wanted = parse_qs(body).get("paths", [])
            self.send_json([entry for entry in listing(files, "", True) if entry["path"] in wanted])
        else:
            siblings = [{"rfilename": name} for name in files]
            self.send_json({"id": match[1], "sha": COMMIT, "siblings": siblings})

    do_HEAD = do_POST = do_GET

    def send_file(self, content):
        if content is None:
            return self.reply(404, **{"X-Error-Code": "EntryNotFound"})
        etag = hashlib.sha1(content).hexdigest()
        if span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            return self.reply(206, content[int(span[1]) : int(span[2]) + 1], ETag=etag)
        return self.reply(200, content, ETag=etag)

    def send_json(self, value):
        if value == []:
            return self.reply(404, **{"X-Error-Code": "EntryNotFound"})
        return self.reply(200, json.dumps(value).encode())

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {
            "Content-Length": len(body),
            "X-Repo-Commit": COMMIT,
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *args):
        pass


def listing(files, folder, deep):
    folders = {name.rpartition("/")[0] for name in files} - {""}
    entries = [{"type": "directory", "path": name, "oid": COMMIT} for name in sorted(folders)]
    entries += [
        {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
        for name, data in files.items()
    ]
    prefix = f"{folder}/" if folder else ""
    return [
        entry
        for entry in entries
        if entry["path"].startswith(prefix) and (deep or "/" not in entry["path"][len(prefix) :])
    ]
