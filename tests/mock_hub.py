"""The part of the Hugging Face Hub that serves datasets, on loopback, with a log of what it sends."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from huggingface_hub import constants


class Hub:
    def __init__(self):
        self.refs, self.folders = {}, {}
        self.requests, self.sent = [], []
        """Each request's path; and (file, bytes) for each download."""

    def publish(self, repo, folder, revision="main"):
        commit = hashlib.sha1(str(folder).encode()).hexdigest()
        self.refs.setdefault(repo, {})[revision] = commit
        self.folders[commit] = folder

    def downloads(self):
        """The files sent since this was last asked, apart from metadata."""
        names, self.sent = sorted(name for name, _ in self.sent if not name.startswith("meta/")), []
        return names


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server.hub, unquote(urlsplit(self.path).path)
        hub.requests.append(path)
        pattern = r"(?:/api)?/datasets/([^/]+/[^/]+)(?:/([\w-]+)(?:/([^/]+)(?:/(.*))?)?)?"
        repo, verb, revision, name = match.groups() if (match := re.fullmatch(pattern, path)) else [None] * 4
        if repo not in hub.refs:
            return self._send(404, b"{}", {"X-Error-Code": "RepoNotFound"})
        commit = revision if revision in hub.folders else hub.refs[repo].get(revision or "main")
        if not commit:
            return self._send(404, b"{}", {"X-Error-Code": "RevisionNotFound"})
        folder = hub.folders[commit]
        if verb == "resolve":
            return self._file(folder / name, name, commit)
        if verb == "refs":
            refs = [{"name": n, "ref": n, "targetCommit": c} for n, c in hub.refs[repo].items()]
            answer = {"branches": refs[:1], "tags": refs[1:], "converts": []}
        elif verb == "tree":
            answer = [_entry(folder, path) for path in sorted((folder / (name or "")).rglob("*"))]
        elif verb == "paths-info":
            asked = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())["paths"]
            answer = [_entry(folder, folder / name) for name in asked]
        else:
            answer = {"id": repo, "sha": commit}
        return self._send(200, json.dumps(answer).encode())

    do_HEAD = do_POST = do_GET

    def _file(self, path, name, commit):
        body, status = path.read_bytes(), 200
        headers = {"X-Repo-Commit": commit, "ETag": f'"{hashlib.sha256(body).hexdigest()}"'}
        if span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            body, status = body[int(span[1]) : int(span[2]) + 1], 206
        if self.command == "GET":
            self.server.hub.sent.append((name, len(body)))
        self._send(status, body, headers)

    def _send(self, status, body, headers=None):
        self.send_response(status)
        for key, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(key, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def _entry(folder, path):
    kind, name = "file" if path.is_file() else "directory", path.relative_to(folder).as_posix()
    return {"type": kind, "path": name, "size": path.stat().st_size, "oid": "0" * 40}


@contextmanager
def mock_hub(monkeypatch, cache):
    """Point the Hub's client at an empty mock, with no token, and with both caches in `cache`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.hub, endpoint = Hub(), f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": endpoint,
            "HUGGINGFACE_CO_URL_TEMPLATE": endpoint + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(cache / "hub"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.hub
        finally:
            server.shutdown()
