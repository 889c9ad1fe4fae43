"""Converts an FBX file in a process of its own, since ufbx crashes when Python exits."""

import logging
import os
import subprocess
import sys
from pathlib import Path

import surefoot
from surefoot.errors import UserError

log = logging.getLogger(__name__)
UNREADABLE = 65
"""The converter's status for a fault in the file. Python's own is 1, and is never the file's."""


def as_glb(path: Path, with_meshes: bool) -> bytes:
    """Converts an FBX file to GLB, in metres and with Y up."""
    path.open("rb").close()  # A file that cannot be opened gives its usual error.
    converter = [sys.executable, "-P", "-m", f"{__name__}.converter", str(path)]
    done = subprocess.run(
        [*converter, "meshes"] if with_meshes else converter,
        # A job runs a copy of the code, whose folder has another name than in the checkout.
        env=os.environ | {"PYTHONPATH": str(Path(surefoot.__file__).parents[1])},
        capture_output=True,
        check=False,
    )
    said = done.stderr.decode(errors="replace").splitlines()
    if done.returncode > 0 and done.returncode != UNREADABLE:
        raise RuntimeError("\n".join([f"the converter failed to start on {path}:", *said]))
    if done.returncode:  # A damaged file may also crash ufbx.
        why = said[-1] if said else f"ufbx ended with status {done.returncode}"
        raise UserError(f"it is no FBX file that can be read ({why}). Export it again, or as GLB")
    for line in said:
        log.warning("%s: %s", path, line)
    return done.stdout
