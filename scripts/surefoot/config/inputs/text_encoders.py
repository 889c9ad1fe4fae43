"""Where a study's text encoders lie, and whether they read only English."""

import re
from pathlib import Path

from surefoot.artifacts.files import read_json
from surefoot.config.inputs.artifacts import FILES_OF, text_encoder_in
from surefoot.config.sections.motion import MotionSettings

OWNERS = "evaluator", "model"
ENGLISH_ON_THE_HUB = re.compile(r"sentence-transformers/(all|multi-qa|paraphrase(?!-multi))-")
SMALLEST_MULTILINGUAL_VOCABULARY = 100_000
ENGLISH_WORDS = {"person", "walks", "forward", "slowly", "raises", "shoulder", "knees"}
WAYS_OUT = (
    "Set motion.preset to `small`, which learns its words from your captions. Or set "
    "motion.evaluator.text_encoder.hub and motion.model.text_encoder.hub to an encoder of their "
    "language, such as sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2."
)


def encoder_folder(motion: MotionSettings, owner: str) -> Path | None:
    """Returns the owner's `text_encoder.path`, or the encoder within the owner's `path`."""
    settings = getattr(motion, owner)
    if settings.path:
        return text_encoder_in(FILES_OF[f"motion.{owner}.path"](settings.path)[0].parent)
    return Path(settings.text_encoder.path) if settings.text_encoder.path else None


def reads_only_english(folder: Path) -> bool:
    """Returns whether the vocabulary is too small for many languages, and has English words."""
    if read_json(folder / "config.json").get("vocab_size", 0) >= SMALLEST_MULTILINGUAL_VOCABULARY:
        return False
    entries = read_json(folder / "tokenizer.json").get("model", {}).get("vocab", [])
    # A vocabulary maps pieces to ids, or lists them with scores. Some mark a word's start.
    pieces = (entry if isinstance(entry, str) else entry[0] for entry in entries)
    return {piece.lstrip("▁Ġ") for piece in pieces} >= ENGLISH_WORDS


def has_english_encoder(motion: MotionSettings, owner: str) -> bool:
    """Returns whether the owner's encoder is English. One not yet downloaded is known by name."""
    if folder := encoder_folder(motion, owner):
        return reads_only_english(folder)
    return bool(ENGLISH_ON_THE_HUB.match(getattr(motion, owner).text_encoder.hub or ""))
