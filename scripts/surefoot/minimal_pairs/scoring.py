"""Pseudo-log-likelihoods, and the share of pairs in which the good sentence has the higher."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from surefoot.artifacts import Artifact, Job
from surefoot.artifacts.progress import Progress
from surefoot.disk import digest_of, read_json
from surefoot.errors import UserError
from surefoot.minimal_pairs.reading import BY_FREQUENCY, PAIRS, Pair
from surefoot.runner.device import device_for
from surefoot.wording.score_files import write_scores, write_sheet
from surefoot.wording.scores import Score, column_of, described

FORMAT_VERSION = 1
MOST_TOKENS = 512
TOKENS_AT_ONCE = {"cpu": 2**11, "cuda": 2**15}
REHEARSED_PAIRS = 16
Z = 1.959964


class Scorer(NamedTuple):
    """A model that predicts one token from all the others."""

    tokenizer: Tokenizer
    logits: Callable[[Tensor, Tensor, Tensor], Tensor]
    """Maps ids and segments [B, S], and the place [B] of a token to hide, to its logits [B, V]."""
    most_tokens: int | None = None


@torch.no_grad()
def pseudo_log_likelihoods(
    scorer: Scorer, sentences: Sequence[str], device: torch.device
) -> np.ndarray:
    """Hides each token but the special ones in turn, and sums the log-probabilities.

    Sentences of one length share a batch, so none needs padding.
    """
    encodings = scorer.tokenizer.encode_batch(list(sentences))
    hidden: dict[int, list[tuple[int, int]]] = defaultdict(list)  # by length: sentence and place
    for number, each in enumerate(encodings):
        hidden[len(each)] += (
            (number, at) for at, text in enumerate(each.sequence_ids) if text == 0
        )
    batches = [
        batch
        for length, alike in sorted(hidden.items())
        for batch in batched(alike, max(1, TOKENS_AT_ONCE[device.type] // length))
    ]
    sums, progress = np.zeros(len(sentences)), Progress("batch", len(batches))
    for done, batch in enumerate(batches, 1):
        numbers, at = map(list, zip(*batch, strict=True))
        rows = [encodings[number] for number in numbers]
        given = [each.ids for each in rows], [each.type_ids for each in rows], at
        ids, seg_id, places = (torch.tensor(each).to(device) for each in given)
        found = (
            scorer.logits(ids, seg_id, places)
            .log_softmax(1)
            .gather(1, ids.gather(1, places[:, None]))
        )
        np.add.at(sums, numbers, found[:, 0].cpu().numpy())
        progress.update(done)
    return sums


def _refuse_long_ones(scorer: Scorer, sentences: list[str]) -> None:
    most = min(MOST_TOKENS, scorer.most_tokens or MOST_TOKENS)
    for sentence in sentences:
        if len(scorer.tokenizer.encode(sentence)) > most:
            raise UserError(
                f"A minimal pair's sentence has more than {most} tokens, the most that can be "
                f"scored: {sentence[:60]!r}. Remove its row."
            )


def _accuracy(right: np.ndarray) -> Score:
    """The interval is Agresti and Coull's over the draw of pairs, which holds near 0 and 1 too."""
    count = len(right) + Z**2
    share = (right.sum() + Z**2 / 2) / count
    return described("accuracy", [float(right.mean())], Z * math.sqrt(share * (1 - share) / count))


def score_pairs(
    job: Job, read: Artifact, models: Mapping[str, Callable[[torch.device], Scorer]]
) -> None:
    """`models` loads the model of each row onto a device."""
    every = [Pair(*each) for each in read_json(read.file(PAIRS))]
    chosen = slice(None, None, -(-len(every) // REHEARSED_PAIRS) if job.rehearsal else 1)
    pairs, device = every[chosen], device_for(job.machine)
    sentences = sorted({sentence for pair in pairs for sentence in pair[1:]})
    right, columns = dict[str, np.ndarray](), dict[str, list[float]]()
    for row, load in models.items():
        _refuse_long_ones(scorer := load(device), [each for pair in every for each in pair[1:]])
        with job.on_a_sample(len(pairs) / len(every)):
            of = dict(
                zip(sentences, pseudo_log_likelihoods(scorer, sentences, device), strict=True)
            )
        good, bad = [of[pair.good] for pair in pairs], [of[pair.bad] for pair in pairs]
        right[row] = np.greater(good, bad)
        columns |= {f"{row}_good": good, f"{row}_bad": bad}
    right["unigram"] = np.array(read_json(read.file(BY_FREQUENCY))[chosen])
    members: dict[str, list[int]] = defaultdict(list)
    for number, pair in enumerate(pairs):
        for name in dict.fromkeys(("", pair.group)):
            members[name].append(number)
    result = {
        "format_version": FORMAT_VERSION,
        "headlines": ["accuracy"],
        "protocol": read.facts | {"test_split": digest_of(every)},
        "rows": {
            row: {
                column_of(name, "accuracy"): _accuracy(each[own]) for name, own in members.items()
            }
            for row, each in right.items()
        },
    }
    with job.publish("pair_scores") as draft:
        note = f"The intervals are over the draw of {len(pairs):,} pairs."
        write_scores(draft.folder / "metrics.json", result, "Minimal pairs", note)
        lines = (
            [*pair, *(f"{each[n]:.4f}" for each in columns.values())]
            for n, pair in enumerate(pairs)
        )
        write_sheet(draft.folder / "predictions.csv", [[*Pair._fields, *columns], *lines])
        draft.facts = result
