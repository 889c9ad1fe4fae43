"""A corpus as rows of an encoder's tokens, all of one length, and the masks that hide some."""

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from surefoot.artifacts import Artifact, Job
from surefoot.artifacts.facts import TokenizedFacts
from surefoot.artifacts.progress import Progress
from surefoot.disk.arrays import ArrayFile
from surefoot.encoder.loading import plain, tokenizer_in
from surefoot.errors import UserError
from surefoot.finetuning.tasks.base import IGNORED
from surefoot.finetuning.windows import window_of
from surefoot.text.corpus import chunk_lines, held_out_name, training_chunks

TRAINING, COUNTS = "train.i32", "counts.npy"
MOST_UNKNOWN = 0.05
MASKED, REPLACED = 0.8, 0.1
"""As in BERT, the shares of the targets that show the mask, and a random token. The rest stay."""


def tokens_name(named_set: str) -> str:
    return held_out_name(named_set).removesuffix(".txt") + ".i32"


def _write_tokens(tokenizer: Any, chunks: list[Path], path: Path) -> np.ndarray:
    """Writes the documents end to end, with a separator after each, and counts each id."""
    backend, counts = plain(tokenizer), np.zeros(len(tokenizer), np.int64)
    progress = Progress("chunk", len(chunks))
    with path.open("wb") as file:
        for done, chunk in enumerate(chunks, 1):
            parts = [
                " ".join(lines) if is_text else ""
                for is_text, lines in groupby(chunk_lines(chunk), bool)
            ]
            encoded = zip(
                parts, backend.encode_batch_fast(parts, add_special_tokens=False), strict=True
            )
            ids = np.array(
                [
                    n
                    for text, own in encoded
                    for n in (own.ids if text else [tokenizer.sep_token_id])
                ],
                "<i4",
            )
            file.write(ids.tobytes())
            counts += np.bincount(ids, minlength=len(counts))
            progress.update(done)
    return counts


def tokenize_corpus(job: Job, corpus: Artifact, model: Artifact) -> None:
    tokenizer = tokenizer_in(model.folder)
    with job.publish("tokenized") as draft:
        counts = _write_tokens(tokenizer, list(training_chunks(corpus)), draft.folder / TRAINING)
        np.save(draft.folder / COUNTS, counts)
        unknown = (
            0 if tokenizer.unk_token_id is None else counts[tokenizer.unk_token_id] / counts.sum()
        )
        if unknown > MOST_UNKNOWN:
            raise UserError(
                f"The tokenizer of encoder.model has no piece for {unknown:.0%} of the corpus's "
                "tokens, so the model could not read it. Name a model of the text's language."
            )
        held_out = {
            name: int(
                _write_tokens(
                    tokenizer, [corpus.file(held_out_name(name))], draft.folder / tokens_name(name)
                ).sum()
            )
            for name in ("", *corpus.manifest.settings.get("named_sets", ()))
        }
        draft.facts = TokenizedFacts(
            training_tokens=int(counts.sum()),
            held_out_tokens={name: count for name, count in held_out.items() if count},
        )


class Masked(NamedTuple):
    ids: np.ndarray
    """What the model reads, [B, S]."""
    places: np.ndarray
    """Where it predicts, [B, N]."""
    targets: np.ndarray
    targets_in_whole_batch: int


class Rows:
    """Cuts a file of tokens into rows. The last one reaches back, so that none needs padding."""

    def __init__(self, path: Path, tokenizer: Any, seq_len: int) -> None:
        self.tokens, self.tokenizer = ArrayFile.open(path, np.dtype("<i4")), tokenizer
        backend = plain(tokenizer)
        self.room = min(len(self.tokens), seq_len - backend.num_special_tokens_to_add(False))
        self.frame = window_of(backend, [0] * self.room)
        self.ordinary = np.setdiff1d(np.arange(len(tokenizer)), tokenizer.all_special_ids)

    def __len__(self) -> int:
        return -(-len(self.tokens) // self.room)

    def masked(self, numbers: Iterable[int], share: float, keys: list[int]) -> Masked:
        """Every row has equally many places, so all steps have one shape. None is a separator."""
        starts = (min(number * self.room, len(self.tokens) - self.room) for number in numbers)
        text = np.stack([self.tokens[start : start + self.room] for start in starts]).astype(
            np.int64
        )
        rng, is_separator = np.random.default_rng(keys), text == self.tokenizer.sep_token_id
        places = (rng.random(text.shape) + is_separator).argsort(1)[
            :, : max(1, round(share * self.room))
        ]
        hidden, draws = np.take_along_axis(text, places, 1), rng.random(places.shape)
        is_target = hidden != self.tokenizer.sep_token_id
        shown = np.select(
            [~is_target, draws < MASKED, draws < MASKED + REPLACED],
            [hidden, self.tokenizer.mask_token_id, rng.choice(self.ordinary, places.shape)],
            hidden,
        )
        np.put_along_axis(text, places, shown, 1)
        ids, span = np.tile(self.frame.ids, (len(text), 1)), self.frame.text
        ids[:, span.start : span.stop] = text
        return Masked(
            ids, places + span.start, np.where(is_target, hidden, IGNORED), int(is_target.sum())
        )
