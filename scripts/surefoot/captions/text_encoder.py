"""A frozen, pretrained sentence encoder, and the token states that it has already computed."""

import itertools
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors import SafetensorError
from tokenizers import Tokenizer
from torch import nn

from surefoot.artifacts import Artifact
from surefoot.artifacts.progress import Progress
from surefoot.captions.bert import Bert
from surefoot.captions.english import words_of
from surefoot.captions.language import reads_only_english
from surefoot.captions.reading import STATE_SIZE, Reading
from surefoot.config.inputs.artifacts import (
    READING,
    TEXT_ENCODER_FILES,
    TEXT_ENCODER_FOLDER,
    model_files,
    token_width,
)
from surefoot.config.inputs.encoder_model import most_tokens
from surefoot.disk import digest_of, read_json, write_json
from surefoot.disk.arrays import ArrayFile, Clips, Floats
from surefoot.errors import UserError
from surefoot.runner.linear import with_our_linear_layers
from surefoot.runner.trainable import device_of, on_device
from surefoot.runner.weights import read_foreign, save_weights

MOST_TOKENS = 192
TOKENS_AT_ONCE = 2048
STATES, INDEX = "token_states.f16", "token_states.json"


@dataclass(frozen=True)
class TextEncoder:
    """A frozen encoder.

    It is no `nn.Module`, so a model neither trains it nor saves it as its own.
    """

    folder: Path
    reading: Reading = field(default_factory=Reading)
    digest: str = ""
    places: Mapping[str, int] = field(default_factory=dict)
    stored: Sequence[Floats] = ()
    """The states of captions that a step has encoded before, at their `places`."""
    in_memory: Mapping[str, Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, artifact: Artifact) -> Self:
        """Opens the encoder that lies within a model, an evaluator or encoded captions."""
        names = [f"{TEXT_ENCODER_FOLDER}/{name}" for name in TEXT_ENCODER_FILES]
        first, *_ = map(artifact.file, names)
        if (stored := f"{TEXT_ENCODER_FOLDER}/{READING}") in artifact.manifest.checksums:
            artifact.file(stored)  # It must be there, and sound.
        reading, sums = Reading.within(first.parent), artifact.manifest.checksums
        return cls(first.parent, reading, digest_of([*map(sums.get, names), reading.model_dump()]))

    def knowing(self, encoded: Artifact) -> Self:
        """Looks captions up in the states that `save_states` of this same encoder wrote."""
        if self.of(encoded).digest != self.digest:
            raise UserError(
                f"{encoded.folder} was made by another text encoder than {self.folder}. "
                "Encode the captions again."
            )
        lengths: dict[str, int] = dict(read_json(encoded.file(INDEX)))
        states = ArrayFile.open(encoded.file(STATES), np.dtype((np.float16, (self.width,))))
        bounds = list(itertools.pairwise(itertools.accumulate(lengths.values(), initial=0)))
        places = {caption: place for place, caption in enumerate(lengths)}
        return replace(self, places=places, stored=Clips(states, bounds))

    def remembering(self, captions: Sequence[str], device: torch.device | None = None) -> Self:
        """Computes these captions' states now, and keeps them in memory."""
        states = self.states(captions, device)
        return replace(self, in_memory=dict(zip(captions, states, strict=True)))

    def save(self, folder: Path) -> None:
        (folder / TEXT_ENCODER_FOLDER).mkdir()
        self.reading.save(folder / TEXT_ENCODER_FOLDER)
        for path, name in zip(model_files(self.folder), TEXT_ENCODER_FILES, strict=True):
            if path.name == name:
                shutil.copyfile(path, folder / TEXT_ENCODER_FOLDER / name)
            else:
                save_weights(read_foreign(path), folder / TEXT_ENCODER_FOLDER / name)

    def save_states(self, captions: Iterable[str], folder: Path, device: torch.device) -> None:
        wanted, lengths = sorted(set(captions)), dict[str, int]()
        progress = Progress("caption", len(wanted))
        with (folder / STATES).open("wb") as file:
            for caption, states in self._computed(wanted, device):
                file.write(states.tobytes())
                lengths[caption] = len(states)
                progress.update(len(lengths))
        write_json(folder / INDEX, [*lengths.items()])

    @cached_property
    def width(self) -> int:
        return token_width(self.folder) + len(self.reading.opposites)

    @cached_property
    def longest(self) -> int:
        """Returns the most tokens that it reads."""
        return min(MOST_TOKENS, most_tokens(read_json(self.folder / "config.json")) or MOST_TOKENS)

    @cached_property
    def reads_only_english(self) -> bool:
        return reads_only_english(self.folder)

    def cuts(self, caption: str) -> bool:
        return bool(self.tokenizer.encode(self.reading.prefix + caption).overflowing)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        try:
            tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        except Exception as error:  # The library raises nothing narrower.
            raise UserError(
                f"{self.folder}/tokenizer.json is damaged ({error}). Download it again."
            ) from error
        tokenizer.no_padding()
        tokenizer.enable_truncation(self.longest)
        tokenizer.encode_special_tokens = True  # A caption's "[SEP]" is only text.
        return tokenizer

    def share_unknown(self, captions: Iterable[str]) -> float:
        """Returns the share of the captions' words that the vocabulary does not have whole."""
        words = Counter(word for each in captions for word in words_of(each) if word.isalpha())
        spelt = {word: self.tokenizer.encode(word, add_special_tokens=False).ids for word in words}
        # The piece for an unknown word decodes to nothing.
        whole = (
            words[w] for w, ids in spelt.items() if len(ids) == 1 and self.tokenizer.decode(ids)
        )
        return 1 - sum(whole) / words.total() if words else 0

    @cached_property
    def _network(self) -> nn.Module:
        if plain := Bert.of(self.folder):
            return plain
        from transformers import AutoModel  # It takes seconds, and known captions do without it.
        from transformers.utils import logging

        logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        try:
            network, found = AutoModel.from_pretrained(
                self.folder, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
            )
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise UserError(
                f"{self.folder} holds no encoder that transformers can load ({error!s:.200}). "
                "Download it again, or name a BERT-like sentence encoder."
            ) from error
        if missing := sorted(key for key in found["missing_keys"] if "pooler" not in key):
            raise UserError(
                f"{model_files(self.folder)[1]} lacks {missing[0]}, which would stay random. "
                "Download it again."
            )
        return with_our_linear_layers(network).eval()

    def _raw(self, captions: Sequence[str], device: torch.device) -> Iterator[tuple[str, Floats]]:
        """Yields the network's states, less the prefix's, with the marks of opposites beside them.

        Captions of one length share a batch, so none needs padding.
        """
        prefix = self.reading.prefix
        lengths = {caption: len(self.tokenizer.encode(prefix + caption)) for caption in captions}
        by_length = sorted(captions, key=lengths.__getitem__)
        for length, equal in itertools.groupby(by_length, lengths.__getitem__):
            for batch in itertools.batched(equal, TOKENS_AT_ONCE // length):
                tokens = [self.tokenizer.encode(prefix + caption) for caption in batch]
                ids = on_device(torch.tensor([each.ids for each in tokens]), device)
                with torch.no_grad():
                    states = self._network.to(device)(input_ids=ids)[0]
                for caption, each, own in zip(batch, tokens, states.cpu().numpy(), strict=True):
                    marked = np.hstack([own, self.reading.marks(prefix + caption, each.offsets)])
                    yield caption, marked[[not 0 < end <= len(prefix) for _, end in each.offsets]]

    @cached_property
    def _centre(self) -> Floats:
        raw = self._raw(self.reading.centred_on, device_of(self._network))
        return np.asarray(np.concatenate([states for _, states in raw]).mean(0))

    def _computed(self, captions: list[str], device: torch.device) -> Iterator[tuple[str, Floats]]:
        for caption, raw in self._raw(captions, device):
            states = raw
            if self.reading.centred_on:
                states = raw - self._centre
                states *= STATE_SIZE / np.sqrt(np.square(states).mean(1, keepdims=True))
            yield caption, states.astype(np.float16)

    def states(self, captions: Sequence[str], device: torch.device | None = None) -> list[Floats]:
        """Returns each caption's token states, [tokens, width]."""
        new = {
            caption: self.in_memory[caption] for caption in captions if caption in self.in_memory
        }
        missing = sorted({each for each in captions if each not in self.places and each not in new})
        new.update(self._computed(missing, device or torch.device("cpu")))
        return [
            new[caption] if caption in new else self.stored[self.places[caption]]
            for caption in captions
        ]
