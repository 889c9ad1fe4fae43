"""A hub model is resolved to a commit once, and the study keeps to it."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import Study
from surefoot.artifacts.files import digest_of
from surefoot.store.store import Store

FIRST, SECOND = "1" * 40, "2" * 40


class Hub(BaseHTTPRequestHandler):
    """Each file holds its commit. Someone pushes to `main` as soon as a file has been fetched."""

    def do_HEAD(self):
        revision, _, name = self.path.partition("/resolve/")[2].partition("/")
        self.commit = self.server.main if revision == "main" else revision
        self.send_response(200)
        self.send_header("X-Repo-Commit", self.commit)
        self.send_header("ETag", f'"{digest_of([self.commit, name])}"')
        self.send_header("Content-Length", str(len(self.commit)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.commit.encode())
        if "/resolve/" in self.path:
            self.server.main = SECOND

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.main = FIRST
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def test_all_files_come_from_one_commit_which_a_later_push_does_not_move(hub, tmp_path):
    def fetched(revision, **variables):
        study.configure(
            motion={"preset": "demo", "text_model": {"hub": "a/b", "revision": revision}}
        )
        status, screen = study.attempt("prepare", **variables)
        downloads = list(Store(study.results).artifacts("download"))
        texts = ({d.file(name).read_text() for name in d.manifest.checksums} for d in downloads)
        return status, sorted(map(sorted, texts)), screen

    study = Study(tmp_path / "study")
    status, texts, screen = fetched("main", HF_HUB_OFFLINE="1")
    assert (status, texts, "motion.text_model.hub" in screen.splitlines()[-1]) == (1, [], True), (
        screen
    )
    assert fetched("main")[:2] == (0, [[FIRST]])
    assert hub.main == SECOND
    assert fetched("main")[:2] == fetched(FIRST)[:2] == (0, [[FIRST]])
    assert fetched(SECOND)[:2] == (0, [[FIRST], [SECOND]])


def test_offline_a_cached_file_is_found_under_its_second_name(hub):
    program = "import sys; from surefoot.store.hub import first_of; "
    program += f"print(first_of(sys.argv[1:], 'a/b', '{FIRST}')[0])"
    command = [sys.executable, "-c", program]
    subprocess.run([*command, "pytorch_model.bin"], check=True)
    names, offline = ["model.safetensors", "pytorch_model.bin"], {"HF_HUB_OFFLINE": "1"}
    found = subprocess.check_output([*command, *names], env=os.environ | offline, text=True)
    assert found == "pytorch_model.bin\n"
