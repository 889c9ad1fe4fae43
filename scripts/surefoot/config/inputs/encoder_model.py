"""What an encoder's `config.json` says, which the plan reads without transformers."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from surefoot.config.inputs.checkpoints import TORCH_WEIGHTS
from surefoot.disk import FINGERPRINTS, read_json
from surefoot.errors import UserError
from surefoot.files.paths import file_in

MASKED_MODELS = frozenset(
    """albert bert big_bird camembert convbert data2vec-text deberta deberta-v2 distilbert electra
    ernie esm esmc eurobert flaubert fnet funnel gte ibert jina_embeddings_v3 layoutlm longformer
    luke megatron-bert mobilebert modernbert mpnet mra nomic_bert nystromformer rembert
    roberta roberta-prelayernorm roc_bert roformer squeezebert ultrabert xlm xlm-roberta
    xlm-roberta-xl xmod yoso""".split()
)
"""The values of `model_type` that transformers has a masked language model of plain text for."""
COUNT_FROM_PADDING = frozenset(
    """camembert data2vec-text esm ibert longformer luke mpnet roberta roberta-prelayernorm
    xlm-roberta xlm-roberta-xl xmod""".split()
)
"""Those whose positions begin after that of their padding, which leaves two unused."""
TOKENIZER_FILES = (
    *"tokenizer.json tokenizer_config.json special_tokens_map.json added_tokens.json".split(),
    *"vocab.txt vocab.json merges.txt spm.model spiece.model sentencepiece.bpe.model".split(),
)
NAMES = {
    "layers": ("num_hidden_layers", "n_layers"),
    "width": ("hidden_size", "dim", "d_model", "emb_dim"),
    "inner": ("intermediate_size", "hidden_dim", "d_inner"),
    "heads": ("num_attention_heads", "n_heads", "n_head"),
    "vocab_size": ("vocab_size",),
}


def most_tokens(config: dict[str, Any]) -> int | None:
    """Returns the most tokens that a model of this config reads, if it has a limit."""
    unused = 2 if config.get("model_type") in COUNT_FROM_PADDING else 0
    positions = config.get("max_position_embeddings")
    return positions - unused if isinstance(positions, int) and positions > 0 else None


class EncoderShape(BaseModel):
    """The sizes serve only to estimate memory. Where a config lacks one, BERT-Base's stands in."""

    layers: int = 12
    width: int = 768
    inner: int = 3072
    heads: int = 12
    vocab_size: int = 30522
    most_tokens: int | None = None
    has_fingerprints: bool = False

    @classmethod
    def of(cls, path: Path) -> Self:
        """Refuses a `config.json` that describes no masked language model."""
        config = found if isinstance(found := read_json(path), dict) else {}
        kind = str(config.get("model_type", "unstated"))
        if kind == "xlnet":
            raise UserError("It is an XLNet. Name it under xlnet.model.")
        if kind not in MASKED_MODELS or config.get("is_decoder"):
            own_code = ", and surefoot runs no model's own code" if "auto_map" in config else ""
            raise UserError(
                "By its config.json, its kind is "
                f"{kind!r:.60}{', as a decoder' * (kind in MASKED_MODELS)}. "
                f"That is no masked language model of transformers'{own_code}. Name one such as "
                "FacebookAI/roberta-base."
            )
        sizes = {ours: config[n] for ours, names in NAMES.items() for n in names if n in config}
        has_fingerprints = path.with_name(FINGERPRINTS).exists()
        try:
            return cls(**sizes, most_tokens=most_tokens(config), has_fingerprints=has_fingerprints)
        except ValidationError as error:
            raise UserError(f"{path} has a size that is no number. Restore the file.") from error


def released_files(path: str) -> list[Path]:
    """Lists an encoder's config, its weights, and what there is of its tokenizer."""
    config = file_in(path, "config.json")
    if config.name != "config.json":
        raise UserError(
            f"{path} is a file. Name the folder that holds the model and its tokenizer."
        )
    EncoderShape.of(config)
    shards = sorted(config.parent.glob("model-*-of-*.safetensors"))
    weights = file_in(config.parent, *TORCH_WEIGHTS, "model.safetensors.index.json")
    others = (config.with_name(name) for name in (*TOKENIZER_FILES, FINGERPRINTS))
    return [config, weights, *shards, *filter(Path.exists, others)]
