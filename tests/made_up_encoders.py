"""Tiny models of three released encoders' classes, each with its kind of tokenizer."""

import json

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from made_up_tasks import corpus

KINDS = "distilbert", "roberta", "modernbert"
ON_THE_HUB = (
    "distilbert/distilbert-base-uncased",
    "FacebookAI/roberta-base",
    "answerdotai/ModernBERT-base",
)
POSITIONS = 64


def _byte_level(special):
    pieces = Tokenizer(models.BPE())
    pieces.pre_tokenizer, pieces.decoder = (
        pre_tokenizers.ByteLevel(add_prefix_space=False),
        decoders.ByteLevel(),
    )
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=700, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    pieces.train_from_iterator(corpus().splitlines(), trainer)
    return pieces


def _tokenizer(kind):
    markers = ["[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]"]
    if kind == "distilbert":
        letters = [
            start + letter for start in ("", "##") for letter in "abcdefghijklmnopqrstuvwxyz.,[]"
        ]
        pieces = dict.fromkeys([*markers, *letters, *sorted(set(corpus().split()))])
        return transformers.DistilBertTokenizer({piece: n for n, piece in enumerate(pieces)})
    if kind == "roberta":
        model = json.loads(_byte_level(["<s>", "<pad>", "</s>", "<unk>", "<mask>"]).to_str())[
            "model"
        ]
        return transformers.RobertaTokenizer(model["vocab"], list(map(tuple, model["merges"])))
    pieces = _byte_level(markers)
    pieces.post_processor = processors.TemplateProcessing(
        "[CLS] $A [SEP]", "[CLS] $A [SEP] $B:0 [SEP]:0", [("[CLS]", 1), ("[SEP]", 2)]
    )
    named = {f"{marker.strip('[]').lower()}_token": marker for marker in markers}
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=pieces, model_input_names=["input_ids", "attention_mask"], **named
    )


def write_encoder(folder, kind, auto_class=transformers.AutoModelForMaskedLM):
    (tokenizer := _tokenizer(kind)).save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"hidden_dim" if kind == "distilbert" else "intermediate_size": 48}
    sizes |= {
        "max_position_embeddings": POSITIONS + 2 * (kind == "roberta"),
        "initializer_range": 0.1,
    }
    ids = {"pad_token_id": tokenizer.pad_token_id, "vocab_size": len(tokenizer)}
    if kind == "modernbert":
        ids |= {
            f"{name}_token_id": number
            for name, number in (("bos", 1), ("cls", 1), ("eos", 2), ("sep", 2))
        }
        sizes |= {"local_attention": 8, "classifier_pooling": "mean"}
    torch.manual_seed(0)
    auto_class.from_config(transformers.AutoConfig.for_model(kind, **sizes, **ids)).save_pretrained(
        folder
    )
    return folder
