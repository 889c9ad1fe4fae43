"""The files with which transformers loads a pretrained model and its tokenizer."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tokenizers import AddedToken, Tokenizer, processors

from surefoot.artifacts import Artifact
from surefoot.artifacts.facts import XlnetFacts
from surefoot.config.sections.xlnet import ModelSettings
from surefoot.disk import read_json, write_json
from surefoot.finetuning import usage
from surefoot.finetuning.model_card import Described
from surefoot.text import fast_tokenizer
from surefoot.text.encoding import Encoder
from surefoot.text.symbols import CLS, PAD, RESERVED, SEP

ACTIVATIONS = {"gelu": "gelu_new", "gelu_erf": "gelu", "relu": "relu"}
"""Our names, and those of transformers."""
SPECIAL_TOKENS = {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"} | {
    f"{name}_token": f"<{name}>" for name in ("cls", "sep", "pad", "mask")
}

LOADING = """\
from transformers import AutoTokenizer, XLNetLMHeadModel

tokenizer = AutoTokenizer.from_pretrained(folder)
model = XLNetLMHeadModel.from_pretrained(folder)
"""


def described(model: Artifact, starting_loss: float | None = None) -> Described:
    """Returns what a model card says of a pretrained XLNet."""
    config, facts = read_json(model.file("config.json")), model.facts_as(XlnetFacts)
    shape = {
        "Parameters": f"{facts['parameters']:,}",
        "Layers": config["n_layer"],
        "Width": config["d_model"],
        "Attention heads": config["n_head"],
        "Vocabulary": f"{config['n_token']:,} SentencePiece pieces",
    }
    metrics = {**facts["metrics"], "starting_val_loss": starting_loss}
    start = model.manifest.inputs.get("start")
    return Described("XLNet", shape, metrics, start, LOADING, usage.XLNET_TAGGING)


def write_config(
    settings: ModelSettings, vocab_size: int, dropout: float, folder: Path, **more: object
) -> None:
    config = settings.model_dump() | {
        "model_type": "xlnet",
        "architectures": ["XLNetLMHeadModel"],
        "vocab_size": vocab_size,
        "ff_activation": ACTIVATIONS[settings.ff_activation],
        "untie_r": True,  # Shared biases are stored once for each layer.
        "attn_type": "bi",
        "bi_data": False,  # With it, transformers returns empty logits for a batch of one.
        "mem_len": None,
        "dropout": dropout,
        "pad_token_id": PAD,
        "bos_token_id": RESERVED.index("<s>"),
        "eos_token_id": RESERVED.index("</s>"),
    }
    write_json(folder / "config.json", config | more)


def settings_in(config: Mapping[str, Any]) -> ModelSettings:
    """Returns the shape that `write_config` was given, with attention biases for each layer."""
    ours = {theirs: name for name, theirs in ACTIVATIONS.items()}[config["ff_activation"]]
    shape = {name: config[name] for name in ModelSettings.model_fields}
    return ModelSettings(**shape | {"ff_activation": ours})


def tokenizer_of(encoder: Encoder, word: str | None = None) -> Tokenizer:
    tokenizer = fast_tokenizer.convert(encoder, word)
    tokenizer.add_special_tokens([AddedToken(t, special=True) for t in SPECIAL_TOKENS.values()])
    tokenizer.post_processor = processors.TemplateProcessing(
        single="$A:0 <sep>:0 <cls>:2",
        pair="$A:0 <sep>:0 $B:1 <sep>:1 <cls>:2",
        special_tokens=[("<sep>", SEP), ("<cls>", CLS)],
    )
    tokenizer.encode_special_tokens = True
    return tokenizer


def write_tokenizer(
    encoder: Encoder, folder: Path, word: str | None = None, **more: object
) -> None:
    (folder / "tokenizer.json").write_text(tokenizer_of(encoder, word).to_str(), encoding="utf-8")
    config = SPECIAL_TOKENS | {
        # XLNetTokenizer would replace our normalisation with one that strips marks.
        "tokenizer_class": "PreTrainedTokenizerFast",
        "split_special_tokens": True,  # As in the records, "<sep>" in a text is only text.
        "keep_accents": not encoder.normalise.strip_marks,
        "do_lower_case": encoder.normalise.uncased,
        "padding_side": "left",  # XLNet's heads read the last position.
        "model_input_names": ["input_ids", "token_type_ids", "attention_mask"],
    }
    write_json(folder / "tokenizer_config.json", config | more)
