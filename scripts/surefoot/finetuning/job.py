"""Fine-tunes one arm of one repeat, and predicts the test rows with it.

An arm's first repeat trains once for each pair of rates, and keeps the best by validation. Its
other repeats take those rates.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from surefoot.artifacts import Job
from surefoot.artifacts.facts import ClassifierFacts
from surefoot.config.sections.text import MOST_LENGTH, FinetuneSettings
from surefoot.disk import read_json, write_json
from surefoot.errors import UserError
from surefoot.finetuning.heads import WithHead
from surefoot.finetuning.labelled import PREDICTIONS, SEEN_VALIDATION_ROWS, Labelled
from surefoot.finetuning.tasks import TASKS
from surefoot.finetuning.tasks.base import FinetuneTask
from surefoot.finetuning.training import Encoded, Supervised
from surefoot.runner.device import device_for
from surefoot.runner.history import DivergedError, Trained
from surefoot.runner.loop import reseed
from surefoot.runner.training import train
from surefoot.runner.weights import WEIGHTS, save_weights

log = logging.getLogger(__name__)

PROBABILITIES = "probabilities.json"


class _Trial(NamedTuple):
    factors: list[float]
    supervised: Supervised
    result: Trained


def _trials(
    job: Job,
    settings: FinetuneSettings,
    candidates: Sequence[list[float]],
    begin: Callable[[FinetuneSettings], Supervised],
) -> Iterator[_Trial]:
    """Trains at each pair of rates.

    Those at which the training diverges drop out, unless all do.
    """
    diverged = 0
    for number, factors in enumerate(candidates):
        scaled = settings.with_rates(factors)
        rates = f"learning_rate {scaled.learning_rate:g}"
        rates += f" and embedding_rate_factor {scaled.embedding_rate_factor:g}"
        log.info("training %d of %d, with %s", number + 1, len(candidates), rates)
        supervised, name = begin(scaled), f"{job.name}_trial_{number}" if number else job.name
        try:
            yield _Trial(factors, supervised, train(supervised, scaled, job, name))
        except UserError as error:
            diverged += 1
            if not isinstance(error.__cause__, DivergedError) or diverged == len(candidates):
                raise
            job.notice(f"{job.name} diverged with {rates}, and chose among the other rates.")


def finetune(
    job: Job,
    settings: FinetuneSettings,
    tokenizer_for: Callable[[FinetuneTask], Tokenizer],
    new_model: Callable[[FinetuneTask, tuple[float, float]], WithHead],
    labelled: Path,
    first: Path | None,
    seen: Path | None,
    most_tokens: int = MOST_LENGTH,
) -> None:
    """Both arms of a repeat get the same batches. `first` is the repeat that chose the rates."""
    repeat = job.setting("repeat", int)
    table = Labelled.of(job.read(labelled, "labelled"))
    if seen:
        left_out = set(read_json(job.read(seen, "seen_rows").file(SEEN_VALIDATION_ROWS)))
        table.splits["val"] = [
            row for n, row in enumerate(table.splits["val"]) if n not in left_out
        ]
    task = TASKS[settings.task](table.labels)
    data = Encoded(
        task, table, tokenizer_for(task), settings.max_len, most_tokens, few=bool(job.rehearsal)
    )
    seed = int(np.random.SeedSequence([job.seed, repeat]).generate_state(1)[0])

    def begin(scaled: FinetuneSettings) -> Supervised:
        reseed(seed)
        network = new_model(task, task.scale(table.splits["train"]))
        return Supervised(network, data, scaled, seed)

    candidates = settings.rate_factors
    if first:
        candidates = [job.read(first, "classifier").facts_as(ClassifierFacts)["rate_factors"]]
    packed = job.replays.facts_as(ClassifierFacts) if job.replays else None
    if packed:  # Only the chosen rates left a curve and weights to check.
        candidates = [packed.get("rate_factors", [1.0, 1.0])]
    tried = []

    def score(trial: _Trial) -> float:
        rates = settings.with_rates(trial.factors).rates
        tried.append({"rates": rates, "validation": trial.result.validation})
        return trial.result.validation[task.chosen_by]

    factors, supervised, result = max(_trials(job, settings, candidates, begin), key=score)
    with job.publish("classifier") as draft:
        supervised.model.absorb_scale()
        save_weights(supervised.model.public_views(), draft.folder / WEIGHTS)
        predicted = supervised.eval().to(device_for(job.machine)).predict("test")
        write_json(draft.folder / PREDICTIONS, [each.label for each in predicted])
        write_json(draft.folder / PROBABILITIES, [each.probabilities for each in predicted])
        result.record_in(draft)
        draft.facts = ClassifierFacts(
            batch_size=supervised.batch_size,
            validation=result.validation,
            truncated_share=data.truncated_share,
            max_len=data.max_len,
            rate_factors=factors,
            trials=packed.get("trials", tried) if packed else tried,
        )
