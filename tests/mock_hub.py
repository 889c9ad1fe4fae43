"""A Hugging Face hub on this machine, which answers with the real one's statuses and headers."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from surefoot.disk import digest_of

GATED = object()


class _Handler(BaseHTTPRequestHandler):
    def _refuse(self, status, **headers):
        self.send_response(status)
        for name, value in ({"Content-Length": "0"} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        return b""

    def do_HEAD(self):
        name, _, rest = self.path[1:].partition("/resolve/")
        (revision, _, file), model = rest.partition("/"), self.server.models.get(name)
        commit = self.server.main if revision == "main" else revision
        if model is None:
            return self._refuse(401, X_Error_Code="RepoNotFound")
        if model is GATED:
            return self._refuse(401, X_Error_Code="GatedRepo")
        if len(commit) != 40:
            return self._refuse(404, X_Error_Code="RevisionNotFound")
        if not (callable(model) or (model / file).exists()):
            if self.server.is_mirror:
                return self._refuse(404)
            return self._refuse(404, X_Error_Code="EntryNotFound", X_Repo_Commit=commit)
        content = model(commit, self.command) if callable(model) else (model / file).read_bytes()
        self.send_response(200)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", f'"{digest_of([commit, name, file])}"')
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.is_mirror = False
        """Whether it leaves out the headers that say why a file is not found."""
        self.main, self.models = "1" * 40, {}
        """Each model is a folder, `GATED`, or a function from commit and method to any file."""
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
