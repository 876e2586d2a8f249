"""A Hugging Face hub on loopback that serves folders, with a second host for their large files."""

import contextlib
import hashlib
import json
import re
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, quote, unquote, urlsplit

LARGE = (".safetensors", ".gguf", ".bin")
API = re.compile(r"/api/models/([^/]+/[^/]+)(?:/(revision|tree)/([^/]+)(?:/(.+))?)?")
FILE = re.compile(r"/([^/]+/[^/]+)/resolve/([^/]+)/(.+)")


@dataclass
class Repository:
    revisions: dict  # A folder for each branch.
    token: str | None = None
    is_gated: bool = False
    extra_entries: list = field(default_factory=list)

    def commit(self, revision):
        folder = self.revisions[revision]
        state = [(str(p), p.stat().st_mtime_ns) for p in sorted(folder.rglob("*"))]
        return hashlib.sha256(repr(state).encode()).hexdigest()[:40]

    def branch_of(self, revision):
        return next((b for b in self.revisions if revision in (b, self.commit(b))), None)


@dataclass
class Seen:
    host: str
    path: str
    authorization: str | None
    method: str
    sent: int = 0


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        hub = self.server.hub
        self.route = urlsplit(self.path).path
        self.seen = Seen(self.server.role, self.path, self.headers["Authorization"], self.command)
        self.body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        hub.requests.append(self.seen)
        time.sleep(hub.latency)
        with contextlib.suppress(ConnectionError):
            if not (hub.interfere and hub.interfere(self)):
                self.answer(hub)

    do_HEAD = do_POST = do_GET

    def reply(self, status, body=b"", length=None, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.send_header("Content-Length", str(len(body) if length is None else length))
        self.end_headers()
        if self.command != "HEAD":
            self.seen.sent += len(body)
            self.wfile.write(body)
        return True

    def answer(self, hub):
        api, file = API.fullmatch(self.route), FILE.fullmatch(self.route)
        if not api and not file:
            return self.reply(404)
        name, revision = (api[1], api[3] or "main") if api else (file[1], file[2])
        repository = hub.repositories.get(name)
        is_allowed = self.server.role == "files" or (
            repository and repository.token in (None, (self.seen.authorization or "")[7:])
        )
        if not repository or (not is_allowed and not repository.is_gated):
            return self.reply(404 if self.seen.authorization else 401, X_Error_Code="RepoNotFound")
        if not is_allowed and file:
            return self.reply(403 if self.seen.authorization else 401, X_Error_Code="GatedRepo")
        if not (branch := repository.branch_of(unquote(revision))):
            return self.reply(404, X_Error_Code="RevisionNotFound")
        folder, commit = repository.revisions[branch], repository.commit(branch)
        if file:
            return self.send_file(hub, folder / unquote(file[3]), commit)
        if api[2] == "tree":
            return self.send_tree(hub, folder, unquote(api[4] or ""), repository.extra_entries)
        names = [str(p.relative_to(folder)) for p in folder.rglob("*") if p.is_file()]
        info = {"id": name, "sha": commit, "siblings": [{"rfilename": each} for each in names]}
        return self.reply(200, json.dumps(info).encode(), Content_Type="application/json")

    def send_tree(self, hub, folder, below, extra_entries):
        if not (folder / below).is_dir():
            return self.reply(404, X_Error_Code="EntryNotFound")
        query = parse_qs(urlsplit(self.path).query)
        is_recursive = query.get("recursive", [""])[0].lower() in ("true", "1")
        entries = [
            {
                "type": "file" if path.is_file() else "directory",
                "oid": hashlib.sha256(bytes(path)).hexdigest()[:40],
                "size": path.stat().st_size,
                "path": str(path.relative_to(folder)),
            }
            for path in sorted((folder / below).glob("**/*" if is_recursive else "*"))
        ] + extra_entries
        start = int(query.get("cursor", ["0"])[0])
        end = start + hub.page_size
        following = f"{hub.url}{self.route}?recursive={is_recursive}&cursor={end}"
        link = {"Link": f'<{following}>; rel="next"'} if end < len(entries) else {}
        return self.reply(200, json.dumps(entries[start:end]).encode(), **link)

    def send_file(self, hub, path, commit):
        if not path.is_file():
            return self.reply(404, X_Error_Code="EntryNotFound", X_Repo_Commit=commit)
        size = path.stat().st_size
        tag = f'"{hashlib.sha256(bytes(path) + commit.encode()).hexdigest()}"'
        if path.suffix in LARGE and self.server.role == "hub":
            location = f"{hub.files_url}{quote(unquote(self.route))}?Signature=secret-signature"
            if hub.binds_range and self.headers["Range"]:
                location += f"&Range={quote(self.headers['Range'])}"
            linked = {"X_Linked_Size": size, "X_Linked_Etag": tag, "X_Repo_Commit": commit}
            return self.reply(302, Location=location, **linked)
        signed_range = parse_qs(urlsplit(self.path).query).get("Range")
        if signed_range not in (None, [self.headers["Range"]]):
            return self.reply(403, b"Auth failed: invalid range")
        headers = {"ETag": tag, "X_Repo_Commit": commit, "Accept_Ranges": "bytes"}
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")
        with path.open("rb") as file:
            if wanted and hub.honours_range:
                first, last = int(wanted[1]), min(int(wanted[2] or size), size - 1)
                file.seek(first)
                headers["Content_Range"] = f"bytes {first}-{last}/{size}"
                return self.reply(206, file.read(last - first + 1), **headers)
            self.reply(200, length=size, **headers)
            while self.command == "GET" and (piece := file.read(1 << 16)):
                self.wfile.write(piece)
                self.seen.sent += len(piece)
        return True


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        """Clients hang up on replies that they refuse."""


class LocalHub:
    def __init__(self, tls=None, is_listening=True):
        self.repositories = {}
        self.requests = []
        self.page_size = 1000
        self.latency = 0
        self.honours_range = True
        self.binds_range = True  # An address that was asked for with a Range serves no other.
        self.interfere = None  # It is given each request's handler, and says if it has replied.
        self._servers = [Server(("127.0.0.1", 0), Handler, False) for _ in range(2)]
        for server, role in zip(self._servers, ("hub", "files")):
            server.hub, server.role = self, role
            server.server_bind()
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
        if is_listening:
            self.listen()
        self.url, self.files_url = (
            f"{'https' if tls else 'http'}://127.0.0.1:{each.server_port}" for each in self._servers
        )

    def listen(self):
        for server in self._servers:
            server.server_activate()
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

    def add(self, name, folder, **options):
        self.repositories[name] = Repository({"main": Path(folder)}, **options)
        return self.repositories[name]

    def bytes_sent(self):
        return sum(each.sent for each in self.requests)

    def close(self):
        for server in self._servers:
            server.shutdown()
            server.server_close()
