"""A tiny BERT with random weights, in the files that a real one has."""

import string
from collections.abc import Iterable
from pathlib import Path

import torch
from transformers import BertConfig, BertForMaskedLM, BertTokenizer
from transformers.utils import logging

from surefoot.captions.english import words_of
from surefoot.captions.language import ENGLISH_WORDS

MARKERS = "[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"
WIDTH = 16


def write_text_encoder(folder: Path, captions: Iterable[str], seed: int = 0) -> Path:
    """Writes an encoder that knows the captions' words, and spells others letter by letter."""
    words = {word for caption in captions for word in words_of(caption)} | ENGLISH_WORDS
    letters = [f"{start}{letter}" for start in ("", "##") for letter in string.ascii_lowercase]
    pieces = dict.fromkeys([*MARKERS, *letters, *sorted(words)])
    BertTokenizer({piece: number for number, piece in enumerate(pieces)}).save_pretrained(folder)
    sizes = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "vocab_size": len(pieces)}
    # Devices draw other masks, so only a model without dropout can agree between them.
    still = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    config = BertConfig.from_dict(
        sizes | still | {"num_hidden_layers": 1, "num_attention_heads": 2}
    )
    torch.manual_seed(seed)
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    BertForMaskedLM(config).save_pretrained(folder)
    return folder
