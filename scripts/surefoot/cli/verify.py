"""`surefoot verify`."""

import tempfile
from pathlib import Path

from surefoot.errors import UserError


def verify(folder: Path, *, tokenizer: Path | None = None) -> int:
    """Check records or a motion dataset, whoever wrote them.

    Exits with 0 if all is sound, and otherwise with 1, naming each fault's file and place.

    Example: `surefoot verify results/xlnet/records`

    Parameters
    ----------
    folder
        Holds `corpus_info.json` and `tfrecords/`, or has HumanML3D's layout.
    tokenizer
        The `spiece.model` of the records. Without it, ids are checked against `corpus_info.json`.
    """
    from surefoot.cli.locked import run_locked
    from surefoot.config.inputs.artifacts import DATASET_FILES

    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Name the folder of the records or the dataset.")
    if any((folder / name).exists() for name in (*DATASET_FILES, "new_joint_vecs")):
        kind = "dataset"
    elif any(
        (folder / name).exists() for name in ("corpus_info.json", "tfrecords", "../tfrecords")
    ):
        kind = "records"
    else:
        raise UserError(
            f"{folder} holds neither records (corpus_info.json, tfrecords/) nor a motion dataset "
            "(Mean.npy, new_joint_vecs/). Name the folder that does."
        )
    files = [*folder.glob("*"), *folder.glob("*/*"), *folder.glob("../corpus_info.json")]
    options = [f"--{kind}={folder}"]
    if tokenizer:
        files += [tokenizer, tokenizer / "spiece.model"] if tokenizer.is_dir() else [tokenizer]
        options += [f"--tokenizer={tokenizer}"]
    with tempfile.TemporaryDirectory() as temporary:
        arguments = ["surefoot.steps", "verify", "{}", f"{temporary}/out", *options]
        return run_locked(["data"], arguments, [folder, Path(temporary)], files)
