"""The plan's check that an English text encoder gets English captions, by the first of them."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from surefoot.captions.language import (
    foreign_captions,
    reads_only_english,
)
from surefoot.captions.table import HEADINGS
from surefoot.config.inputs.artifacts import encoder_folder
from surefoot.config.resolve import ConfigError
from surefoot.config.sections.base import Mistake
from surefoot.config.sections.dataset import DatasetSettings, Source
from surefoot.config.sections.motion import MotionSettings
from surefoot.errors import UserError
from surefoot.files.lines import unpacked_suffix
from surefoot.files.tables import stream_table, tidy_rows

CAPTIONS_READ = 500
PLAIN_TABLES = ".csv", ".tsv", ".txt", ".jsonl"
"""The tables that the plan can read without a library. `encode_captions` checks all others."""


def _of_table(source: Source) -> list[str]:
    if not source.captions or unpacked_suffix(path := Path(source.captions)) not in PLAIN_TABLES:
        return []
    try:
        table = stream_table(
            path, HEADINGS, ("id", "caption"), encoding=source.encoding, columns=source.columns
        )
        return [cells["caption"] for _, cells in islice(tidy_rows(table), CAPTIONS_READ)]
    except UserError:
        return []  # The import reports a table's faults, with their lines.


def _first_captions(dataset: DatasetSettings) -> Iterator[str]:
    for source in dataset.sources:
        yield from _of_table(source)
    files = sorted(Path(dataset.path, "texts").glob("*.txt")) if dataset.path else []
    for file in files[:CAPTIONS_READ]:
        yield file.read_text("utf-8-sig", errors="replace").partition("#")[0].strip()


def require_readable_captions(motion: MotionSettings) -> None:
    english = [owner for owner in OWNERS if has_english_encoder(motion, owner)]
    captions = list(filter(None, _first_captions(motion.dataset))) if english else []
    if foreign := foreign_captions(captions, motion.dataset.language):
        reason = (
            f"reads only English, and {len(foreign)} of the first {len(captions)} captions are in "
            f"another language, such as {foreign[0][:100]!r}. {WAYS_OUT}"
        )
        raise ConfigError([Mistake(f"motion.{english[0]}.text_encoder", ..., reason)])


OWNERS = "evaluator", "model"
ENGLISH_ON_THE_HUB = re.compile(
    r"sentence-transformers/(all|multi-qa|paraphrase(?!-multi))-|intfloat/e5-"
)
WAYS_OUT = (
    "Set motion.preset to `small`, which learns its words from your captions. Or set "
    "motion.evaluator.text_encoder.hub and motion.model.text_encoder.hub to an encoder of their "
    "language, such as sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2. If they are "
    "English after all, set motion.dataset.language to en."
)


def has_english_encoder(motion: MotionSettings, owner: str) -> bool:
    """Returns whether the owner's encoder is English. One not yet downloaded is known by name."""
    if folder := encoder_folder(motion, owner):
        return reads_only_english(folder)
    return bool(ENGLISH_ON_THE_HUB.match(getattr(motion, owner).text_encoder.hub or ""))
