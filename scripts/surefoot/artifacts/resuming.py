"""Where an unfinished artifact's checkpoints lie, and which of them outlast it."""

import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from surefoot.artifacts.manifest import Artifact
from surefoot.artifacts.replacing import REPLACED, set_aside
from surefoot.disk import digest_of

STABLE = "stable"
"""Marks the checkpoints of a `wsd` training from before its decay. Longer ones go on from them."""
FROM = "-from-"
KEPT = 2
"""How many checkpoints a running training keeps."""


def resume_folder_of(out: Path) -> Path:
    return out.with_name(f".{out.name}.resume")


def successor_mark_of(out: Path) -> Path:
    """Returns the path of a file whose existence asks the trainer of `out` to save and stop."""
    return out.with_name(f".{out.name}.wanted")


def training_step_of(checkpoint: Path) -> int:
    return int(checkpoint.name.split("-")[1])


def inputs_suffix(digests: Iterable[str]) -> str:
    """Returns what ends the name of a folder of checkpoints that rest on these inputs.

    An input that is made again keeps its key, and may still come out differently.
    """
    return FROM + digest_of(sorted(digests))[:12]


def usable_suffixes(inputs: Sequence[Artifact]) -> list[str]:
    """Returns the suffixes of the checkpoints that a run would resume with these inputs.

    Those of earlier releases have none, and get theirs when a run starts.
    """
    are_earlier = all(each.is_of_earlier_release for each in inputs)
    return [inputs_suffix(each.digest for each in inputs), *([""] if are_earlier else [])]


def suffix_of(checkpoint: Path) -> str:
    return "".join(checkpoint.parent.name.partition(FROM)[1:])


def stable_folder_name(training: str, stable_key: str) -> str:
    return f"{training}-{STABLE}-{stable_key}"


def stable_checkpoints(
    resume_folder: Path, name: str, up_to: int, *, own_only: bool = False
) -> list[Path]:
    """Lists the checkpoints in any job's stable folder `name`, with the one to go on from last."""
    rule, pattern = resume_folder.parent, f"{name}/step-*.pt"
    found = list(resume_folder.glob(pattern))
    if not own_only:
        found = [*rule.parent.glob(f"{REPLACED}/*/{pattern}"), *rule.glob(f".*.resume/{pattern}")]
    return sorted((path for path in found if training_step_of(path) <= up_to), key=training_step_of)


def start_afresh(out: Path, run: str) -> None:
    """Sets aside the checkpoints from before a forced run. Its own later jobs still resume."""
    resume_folder = resume_folder_of(out)
    if not (mark := resume_folder / f"forced-{run}").exists():
        if any(resume_folder.glob("*/step-*.pt")):
            set_aside(resume_folder)
        mark.mkdir(parents=True)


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
