"""The copy of surefoot's code that a run's jobs import, however long they wait in a queue."""

import hashlib
import shlex
import shutil
import subprocess
from pathlib import Path

from surefoot import ROOT, __version__
from surefoot.disk import atomic
from surefoot.images.environments import cache, only_builder_of

CODE = ROOT / "scripts"


def revision() -> str:
    if not (ROOT / ".git").exists():
        return __version__
    command = f"git -C {shlex.quote(str(ROOT))} describe --always --dirty --abbrev=12"
    commit = subprocess.run(command, shell=True, capture_output=True, text=True, check=False)
    return f"{__version__}+{commit.stdout.strip() or 'unknown'}"


def snapshot_folder() -> Path:
    """Returns the cache's folder for this code, named by its digest, which all its runs share."""
    digest = hashlib.sha256()
    for path in sorted(CODE.rglob("*")):
        if "__pycache__" not in path.parts and path.is_file():
            digest.update(bytes(path.relative_to(CODE)) + b"\0" + path.read_bytes())
    return cache() / "code" / digest.hexdigest()[:12]


def take_snapshot() -> Path:
    with only_builder_of(folder := snapshot_folder()):
        if not folder.exists():
            with atomic(folder) as partial:
                shutil.copytree(CODE, partial, ignore=shutil.ignore_patterns("__pycache__"))
    return folder
