"""Converts an FBX file in a process of its own, since ufbx crashes when Python exits."""

import logging
import os
import subprocess
import sys
from pathlib import Path

from surefoot import ROOT
from surefoot.errors import UserError

log = logging.getLogger(__name__)


def as_glb(path: Path, with_meshes: bool) -> bytes:
    """Converts an FBX file to GLB, in metres and with Y up."""
    path.open("rb").close()  # A file that cannot be opened gives its usual error.
    done = subprocess.run(
        [
            sys.executable,
            "-P",
            "-m",
            f"{__package__}.fbx_conversion",
            path,
            *["meshes"] * with_meshes,
        ],
        env=os.environ | {"PYTHONPATH": str(ROOT / "scripts")},
        capture_output=True,
        check=False,
    )
    said = done.stderr.decode(errors="replace").splitlines()
    if done.returncode:
        why = said[-1] if said else f"ufbx ended with status {done.returncode}"
        raise UserError(f"it is no FBX file that can be read ({why}). Export it again, or as GLB")
    for line in said:
        log.warning("%s: %s", path, line)
    return done.stdout
