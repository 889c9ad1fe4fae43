"""The plan's check that an English text encoder gets English captions, by the first of them."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from surefoot.artifacts.tables import stream_table, tidy_rows
from surefoot.config.inputs.text_encoders import OWNERS, WAYS_OUT, has_english_encoder
from surefoot.config.resolve import ConfigError
from surefoot.config.sections.base import Mistake
from surefoot.config.sections.dataset import DatasetSettings, Source
from surefoot.config.sections.motion import MotionSettings
from surefoot.errors import UserError
from surefoot.mocap.english import foreign_captions
from surefoot.mocap.importing.caption_table import HEADINGS

CAPTIONS_READ = 500
PLAIN_TABLES = ".csv", ".tsv", ".txt", ".jsonl"
"""The tables that the plan can read without a library. `encode_captions` checks all others."""


def _of_table(source: Source) -> Iterator[str]:
    if Path(source.captions).suffix.lower() in PLAIN_TABLES:
        with suppress(UserError):  # The import reports a table's faults, with their lines.
            table = stream_table(
                Path(source.captions), HEADINGS, ("id", "caption"),
                encoding=source.encoding, columns=source.columns,
            )  # fmt: skip
            yield from (cells["caption"] for _, cells in islice(tidy_rows(table), CAPTIONS_READ))


def _first_captions(dataset: DatasetSettings) -> Iterator[str]:
    for source in dataset.sources:
        yield from _of_table(source)
    files = sorted(Path(dataset.path, "texts").glob("*.txt")) if dataset.path else []
    for file in files[:CAPTIONS_READ]:
        yield file.read_text("utf-8-sig", errors="replace").partition("#")[0].strip()


def require_readable_captions(motion: MotionSettings) -> None:
    english = [owner for owner in OWNERS if has_english_encoder(motion, owner)]
    captions = list(filter(None, _first_captions(motion.dataset))) if english else []
    if foreign := foreign_captions(captions):
        reason = (
            f"reads only English, and {len(foreign)} of the first {len(captions)} captions are in "
            f"another language, such as {foreign[0][:100]!r}. {WAYS_OUT}"
        )
        raise ConfigError([Mistake(f"motion.{english[0]}.text_encoder", ..., reason)])
