"""Where an unfinished artifact's checkpoints lie, and which of them outlast it."""

import shutil
from pathlib import Path

STABLE = "stable"
"""Marks the checkpoints of a `wsd` training from before its decay. Longer ones go on from them."""


def resume_folder_of(out: Path) -> Path:
    return out.with_name(f".{out.name}.resume")


def successor_mark_of(out: Path) -> Path:
    """Returns the path of a file whose existence asks the trainer of `out` to save and stop."""
    return out.with_name(f".{out.name}.wanted")


def step_of(checkpoint: Path) -> int:
    return int(checkpoint.name.split("-")[1])


def stable_folder_name(training: str, stable_key: str) -> str:
    return f"{training}-{STABLE}-{stable_key}"


def stable_checkpoints(resume_folder: Path, name: str, up_to: int) -> list[Path]:
    """Lists the checkpoints in any job's stable folder `name`, beside `resume_folder` or in it."""
    found = resume_folder.parent.glob(f".*.resume/{name}/step-*.pt")
    return sorted((path for path in found if step_of(path) <= up_to), key=step_of)


def discard_checkpoints(out: Path) -> None:
    """Deletes a finished artifact's checkpoints, but for the last one before a decay."""
    resume_folder = resume_folder_of(out)
    for folder in list(resume_folder.glob("*")):
        if f"-{STABLE}-" in folder.name:
            for path in sorted(folder.glob("step-*.pt"))[:-1]:
                path.unlink()
        else:
            shutil.rmtree(folder)
    if resume_folder.exists() and not any(resume_folder.iterdir()):
        resume_folder.rmdir()
