"""What `surefoot verify` runs: the checks of the `verify_*` rules, with nothing kept."""

import logging
import os
from pathlib import Path

from surefoot.artifacts import Artifact, Job
from surefoot.config.inputs.artifacts import DATASET_FILES, all_of, record_layout, records_folder
from surefoot.config.sections.dataset import DatasetSettings
from surefoot.errors import UserError
from surefoot.files.paths import file_in

log = logging.getLogger(__name__)


def _records(folder: Path, tokenizer: Path | None) -> None:
    from surefoot.records.verification import verify
    from surefoot.text.tokenizer import MODEL, load

    layout = record_layout(folder)
    vocab_size = load(file_in(tokenizer, MODEL)).vocab_size() if tokenizer else layout.vocab_size
    counts = [len(file.offsets) - 1 for file, _ in verify(folder, layout, vocab_size)]
    log.info("%d records in %d file(s) are sound", sum(counts), len(counts))


def _dataset(folder: Path) -> None:
    from surefoot.mocap.dataset.verification import DatasetReader

    all_of(folder, DATASET_FILES)
    ours = Artifact.find(folder, "dataset")
    settings = ours.manifest.settings.get("dataset", {}) if ours else {}
    reader = DatasetReader(folder, DatasetSettings(**settings).min_frames)
    with Path(os.devnull).open("wb") as nowhere:
        samples = sum(reader.read(nowhere, nowhere).values())
    if flaws := [*reader.flaws, *reader.copies, *filter(None, [reader.wrong_statistics])]:
        raise UserError("\n  ".join([f"{folder} has {len(flaws)} flaw(s):", *flaws]))
    log.info("%d samples are sound; %d are too short or too long", samples, reader.out_of_range)


def run(
    job: Job,
    *,
    records: Path | None = None,
    dataset: Path | None = None,
    tokenizer: Path | None = None,
) -> None:
    if records:
        _records(records_folder(records), tokenizer)
    if dataset:
        _dataset(dataset)
