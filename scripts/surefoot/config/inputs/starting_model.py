"""What a starting XLNet's own files say, and the defaults that follow from that."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from surefoot.config.dotted import lookup
from surefoot.config.inputs.checkpoints import XlnetFiles
from surefoot.config.presets import PRESETS
from surefoot.config.sections.xlnet import ModelSettings, XlnetSettings
from surefoot.disk import FINGERPRINTS, read_json

OF_PUBLISHED_SIZES = (
    "records.seq_len train.mem_len train.dropout train.dropatt finetune.dropout"
).split()
"""The settings that a model of the width of `base`, or more, takes from that preset."""


def _json_in(path: Path) -> dict[str, Any]:
    found = read_json(path) if path.exists() else None
    return found if isinstance(found, dict) else {}


def normalisation_in(folder: Path) -> dict[str, bool]:
    """Returns the settings of `xlnet.tokenizer` that transformers' files in a folder state."""
    config = _json_in(folder / "tokenizer_config.json")
    if "keep_accents" in config or "do_lower_case" in config:
        strips, lowers = not config.get("keep_accents"), bool(config.get("do_lower_case"))
        return {"strip_marks": strips, "uncased": lowers}
    if config.get("tokenizer_class") == "PreTrainedTokenizerFast":  # Its steps are all in one file.
        whole = _json_in(folder / "tokenizer.json").get("normalizer") or {}
        steps = {step.get("type") for step in whole.get("normalizers", [whole])}
        return {"strip_marks": "NFKD" in steps, "uncased": "Lowercase" in steps} if whole else {}
    return {}


class StartingModel(BaseModel):
    shape: ModelSettings
    vocab_size: int
    normalisation: dict[str, bool]
    has_fingerprints: bool = False

    @classmethod
    def of(cls, config: Path) -> Self:
        shape, vocab_size = XlnetFiles(config, weights=config).stated()
        return cls(
            shape=ModelSettings(**shape),
            vocab_size=vocab_size,
            normalisation=normalisation_in(config.parent),
            has_fingerprints=config.with_name(FINGERPRINTS).exists(),
        )

    def preset_settings(self) -> dict[str, Any]:
        """Returns what takes the place of the default preset's values, by dotted name."""
        base = PRESETS["xlnet"]["base"]
        if self.shape.d_model < base["model"]["d_model"]:
            return {}
        return {f"xlnet.{setting}": lookup(base, setting) for setting in OF_PUBLISHED_SIZES}

    def sized(self, xlnet: XlnetSettings) -> XlnetSettings:
        """Returns the settings with this model's shape, from which its memory is estimated."""
        model = xlnet.model.model_copy(update=self.shape.model_dump())
        tokenizer = xlnet.tokenizer.model_copy(update={"vocab_size": self.vocab_size})
        return xlnet.model_copy(update={"model": model, "tokenizer": tokenizer})
