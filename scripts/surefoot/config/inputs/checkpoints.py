"""Where the files of a starting XLNet lie, and which shape its config states."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, cast

from pydantic import ValidationError

from surefoot.config.sections.xlnet import ModelSettings
from surefoot.disk import FINGERPRINTS, read_json
from surefoot.errors import UserError
from surefoot.files.paths import file_in

TORCH_WEIGHTS = "model.safetensors", "pytorch_model.bin"
STATED = ("n_layer", "d_model", "n_head", "d_head", "d_inner", "ff_activation")
TRANSFORMERS_ACTIVATIONS = {"gelu_new": "gelu", "gelu_pytorch_tanh": "gelu", "gelu": "gelu_erf"}


def _tensorflow_index(folder: Path) -> Path | None:
    indexes = sorted(folder.glob("*.index"))
    if len(indexes) < 2:
        return next(iter(indexes), None)
    # The trainer lists its newest checkpoint first, under the path that it had then.
    listing = folder / "checkpoint"
    listed = listing.read_text(encoding="utf-8") if listing.exists() else ""
    newest = re.match(r'model_checkpoint_path: "(?:.*/)?(.*)"', listed)
    if newest and (index := folder / f"{newest[1]}.index") in indexes:
        return index
    raise UserError(
        f"{folder} holds {len(indexes)} checkpoints. Name one, such as "
        f"{indexes[-1].with_suffix('')}."
    )


@dataclass(frozen=True)
class XlnetFiles:
    config: Path
    weights: Path
    """The file of the weights. For the original's checkpoints, it is the `.index` file."""

    @classmethod
    def under(cls, path: str | Path) -> Self:
        """`path` is the folder, the weights, or a TensorFlow checkpoint's prefix."""
        path = Path(path)
        prefix = re.sub(r"\.(index|meta|data-\d+-of-\d+)$", "", str(path))
        index = _tensorflow_index(path) if path.is_dir() else Path(f"{prefix}.index")
        if path.name == "config.json":
            return cls.under(path.parent)
        weights = (
            index if index and index.exists() else file_in(path, *TORCH_WEIGHTS, "*.ckpt.index")
        )
        return cls(file_in(weights.parent, "config.json", "xlnet_config.json"), weights)

    @property
    def is_tensorflow(self) -> bool:
        return self.weights.suffix == ".index"

    @property
    def all(self) -> list[Path]:
        data = sorted(self.weights.parent.glob(f"{self.weights.stem}.data-*"))
        if self.is_tensorflow and not data:
            raise UserError(
                f"{self.weights} has no .data file beside it. Copy all of the checkpoint."
            )
        seen = self.config.parent.glob(FINGERPRINTS)
        return [self.config, self.weights, *data, *seen]

    @property
    def tokenizer(self) -> Path | None:
        places = (
            self.config.parent / name for name in ("spiece.model", "../tokenizer/spiece.model")
        )
        return next((path for path in places if path.exists()), None)

    def stated(self) -> tuple[dict[str, Any], int]:
        """Returns the model's shape, as settings of `xlnet.model`, and the vocabulary's size."""
        config = read_json(self.config)
        if not isinstance(config, dict) or config.get("model_type", "xlnet") != "xlnet":
            raise UserError(
                f"{self.config} does not describe an XLNet. Name an XLNet's folder. A masked "
                "language "
                "model, such as RoBERTa, goes under encoder.model."
            )
        shape = {name: config[name] for name in (*STATED, "untie_r", "clamp_len") if name in config}
        size = config.get("vocab_size", config.get("n_token"))
        if missing := [setting for setting in STATED if setting not in shape] + (
            [] if isinstance(size, int) else ["n_token"]
        ):
            raise UserError(
                f"{self.config} lacks {', '.join(missing)}. Restore the model's own config."
            )
        if "model_type" in config:  # transformers' own, whose `gelu` is not the original's
            name = shape["ff_activation"]
            shape |= {"ff_activation": TRANSFORMERS_ACTIVATIONS.get(name, name), "untie_r": True}
        if config.get("attn_type", "bi") != "bi":
            raise UserError(
                f"{self.config} has attn_type {config['attn_type']!r}. Only `bi` can be pretrained."
            )
        try:
            ModelSettings(**shape)
        except ValidationError as error:
            first = error.errors()[0]
            raise UserError(
                f"{self.config}: {first['loc'][0]} is {first['input']!r}. {first['msg']}."
            ) from error
        return shape, cast("int", size)
