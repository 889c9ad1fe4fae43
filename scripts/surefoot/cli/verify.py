"""`surefoot verify`."""

import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from surefoot.errors import DamagedError, UserError

if TYPE_CHECKING:
    from surefoot.sharing.verifying import Audit

WHAT_IS_CHECKED = (
    "a study's results, a folder in them, a pack, records (corpus_info.json, tfrecords/) or a "
    "motion dataset (Mean.npy, new_joint_vecs/)"
)
WAY_OUT = "\nRestore them from a copy. In your own study, a run of the workflow mends what it can."


def _faults_in(audit: "Audit", subject: Path) -> str:
    lines = (f"{path} {cause}." for path, cause in sorted(audit.faults.items()))
    return "\n  ".join([f"{subject} has {len(audit.faults)} file(s) at fault:", *lines]) + WAY_OUT


def require_sound(audit: "Audit", subject: Path) -> None:
    if audit.faults:
        raise DamagedError(_faults_in(audit, subject))


def _kind_of_data(folder: Path) -> str | None:
    from surefoot.config.inputs.artifacts import DATASET_FILES

    def has(*names: str) -> bool:
        return any((folder / name).exists() for name in names)

    if has("model.safetensors", "finest.tar"):  # A motion model has a dataset's Mean.npy too.
        return None
    if has(*DATASET_FILES, "new_joint_vecs"):
        return "dataset"
    return "records" if has("corpus_info.json", "tfrecords", "../tfrecords") else None


def _read_through(folder: Path, kind: str, tokenizer: Path | None) -> int:
    from surefoot.cli.locked import run_locked

    files = [*folder.glob("*"), *folder.glob("*/*"), *folder.glob("../corpus_info.json")]
    options = [f"--{kind}={folder}"]
    if tokenizer:
        files += [tokenizer, tokenizer / "spiece.model"] if tokenizer.is_dir() else [tokenizer]
        options += [f"--tokenizer={tokenizer}"]
    with tempfile.TemporaryDirectory() as temporary:
        arguments = ["surefoot.steps", "verify", "{}", f"{temporary}/out", *options]
        return run_locked(["data"], arguments, [folder, Path(temporary)], files)


def verify(folder: Path, *, tokenizer: Path | None = None) -> int:
    """Check a study's results, one of its folders, or a pack; or anyone's records or dataset.

    Confirms every checksum, the chain from each result back to your files, and that the tables and
    the report show the stored numbers. Exits with 1 if any is at fault, and names each file.

    Example: `surefoot verify results`

    Parameters
    ----------
    folder
        A results folder, a folder in it, a pack, records, or a dataset in HumanML3D's layout.
    tokenizer
        The `spiece.model` of the records. Without it, ids are checked against `corpus_info.json`.
    """
    from surefoot.sharing.archive import SUMS, Pack
    from surefoot.sharing.verifying import audit_of, audit_of_pack

    if not folder.exists():
        raise UserError(f"{folder} does not exist. Name {WHAT_IS_CHECKED}.")
    kind = _kind_of_data(folder)
    is_pack = folder.is_file() or (not kind and (folder / SUMS).exists())
    audit = audit_of_pack(Pack(folder)) if is_pack else audit_of(folder)
    if kind and _read_through(folder, kind, tokenizer):
        if audit.faults:
            print(_faults_in(audit, folder), file=sys.stderr)
        return 1
    require_sound(audit, folder)
    if not (kind or audit.has_results):
        raise UserError(
            f"{folder} holds neither results, records nor a motion dataset. Name {WHAT_IS_CHECKED}."
        )
    if audit.has_results:
        print(f"{folder} is sound: {audit.confirmed:,} files are as they were written.")
    if audit.unfinished and not kind:
        print(f"Still to run: {', '.join(sorted(audit.unfinished))}.")
    return 0
