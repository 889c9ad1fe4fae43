"""Writes the verdict on the fine-tuned models: their scores, and the best one's export."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from surefoot.artifacts import Artifact, Job
from surefoot.artifacts.facts import (
    ClassifierFacts,
    FinetunedExportFacts,
    SeenRowsFacts,
    VerdictFacts,
)
from surefoot.config.sections.text import FinetuneSettings
from surefoot.disk import digest_of, read_json
from surefoot.finetuning.intervals import Intervals, compare_arms
from surefoot.finetuning.job import PROBABILITIES
from surefoot.finetuning.labelled import PREDICTIONS, SEEN_ROWS, Labelled
from surefoot.finetuning.tasks import TASKS
from surefoot.finetuning.tasks.base import FinetuneTask, Prediction
from surefoot.runner.weights import WEIGHTS
from surefoot.wording.score_files import write_scores, write_sheet
from surefoot.wording.scores import in_words, shown
from surefoot.wording.verdict import left_out_rows

METRICS_FORMAT_VERSION = 1
FEWEST_UNITS = 5


def _settings_of[S: FinetuneSettings](run: Artifact, kind: type[S]) -> S:
    """Returns a run's settings, with the rates and the length that it was trained at."""
    stated, facts = run.manifest.settings["finetune"], run.facts_as(ClassifierFacts)
    settings = kind(**stated | {"max_len": facts.get("max_len", stated.get("max_len"))})
    return settings.with_rates(facts.get("rate_factors", [1.0, 1.0]))


def _write_predictions(path: Path, task: FinetuneTask, table: Labelled, run: Artifact) -> None:
    labels = read_json(run.file(PREDICTIONS))
    is_stored = PROBABILITIES in run.manifest.checksums  # Release 0.1.0 stored none.
    probabilities = read_json(run.file(PROBABILITIES)) if is_stored else [[]] * len(labels)
    rows = [
        task.cells_of(example) | task.predicted_cells(example, Prediction(*predicted))
        for example, *predicted in zip(table.splits["test"], labels, probabilities, strict=True)
    ]
    write_sheet(path, [list(rows[0]), *(list(row.values()) for row in rows)])


def _units(table: Labelled, rows: Sequence[int]) -> Sequence[Hashable]:
    """Returns each row's group for the jackknife.

    The sentences of a document, or the questions about a passage, are no independent draws.
    """
    texts = [example.text for example in table.splits["test"]]
    for of_all in (table.test_documents or texts, texts):
        if len(set(units := [of_all[row] for row in rows])) >= FEWEST_UNITS:
            return units
    return rows


def _warnings(metric: str, rows: Mapping[str, Intervals], gain: Intervals) -> Iterator[str]:
    if gain and gain[metric]["low"] <= 0:
        yield (
            f"Pretraining is no better than its baseline on your table: {in_words(metric)} changes "
            f"by {shown(gain[metric])}. More rows or repeats narrow the interval."
        )
    ours = rows["pretrained"][metric]
    if "linear" in rows and (linear := rows["linear"][metric]["mean"]) > ours["mean"]:
        yield (
            f"TF-IDF with logistic regression does better on your table than the pretrained model: "
            f"its {in_words(metric)} is {linear:.3f}, against {shown(ours)}."
        )


def judge[S: FinetuneSettings](
    job: Job,
    kind: type[S],
    runs: list[Path],
    labelled: Path,
    seen: Path,
    linear: Path | None,
    describe_export: Callable[[Path, FinetuneTask, S, VerdictFacts], None] | None,
) -> None:
    """Scores the models on the test rows, less those in `seen`, which some training saw."""
    examples = job.read(labelled, "labelled")
    tuned = [job.read(path, "classifier", role=f"runs.{n}") for n, path in enumerate(runs)]
    table, settings = Labelled.of(examples), _settings_of(tuned[0], kind)
    task, test = TASKS[settings.task](table.labels), table.splits["test"]
    arms = defaultdict(list)
    for run in tuned:
        arms[run.manifest.settings["arm"]].append(run)
    rates = {arm: _settings_of(each[0], kind).rates for arm, each in arms.items()}
    if linear:
        arms["linear"].append(job.read(linear, "linear_baseline"))
    tallies = {
        arm: np.array([task.tallies(test, read_json(run.file(PREDICTIONS))) for run in each])
        for arm, each in arms.items()
    }

    def compared(rows: Sequence[int]) -> tuple[dict[str, Intervals], Intervals]:
        of_rows = {arm: each[:, rows] for arm, each in tallies.items()}
        return compare_arms(task.scores, of_rows, _units(table, rows))

    found = job.read(seen, "seen_rows")
    left_out, leaks = set(read_json(found.file(SEEN_ROWS))), found.facts_as(SeenRowsFacts)
    counted = [number for number in range(len(test)) if number not in left_out]
    rows, gain = compared(counted)
    best = max(tuned, key=lambda each: each.facts_as(ClassifierFacts)["validation"][task.chosen_by])

    for warning in _warnings(task.headline, rows, gain):
        job.notice(warning)
    if len(settings.rate_factors) == 1 and gain:
        job.notice(
            "Neither side chose its rates, as finetune.rate_factors has one pair. The "
            "baseline may do far better at others, so the verdict may flatter pretraining."
        )
    rows_in_all = sum(map(len, table.splits.values()))
    if cut := round(best.facts_as(ClassifierFacts)["truncated_share"] * rows_in_all):
        job.notice(
            f"{cut:,} of the table's {rows_in_all:,} rows have more than {settings.max_len} "
            "tokens, and lose their ends. A larger finetune.max_len keeps them."
        )
    scored = [test[number] for number in counted]
    result = VerdictFacts(
        format_version=METRICS_FORMAT_VERSION,
        protocol=examples.facts
        | task.facts(scored)
        | {
            "task": settings.task,
            "headline": task.headline,
            "chosen_by": task.chosen_by,
            "test_split": digest_of([table.labels, scored]),
            "repeats": len(arms["pretrained"]),
            "batch_size": best.facts_as(ClassifierFacts)["batch_size"],
            "steps": read_json(best.file("history.json"))["validations"][-1][0],
            "max_len": settings.max_len,
            "truncated_rows": cut,
            "start_is_known": leaks.get("start_is_known", True),
            "baseline": job.setting("baseline", str),
            "rates": rates,
            "trials": {
                arm: arms[arm][0].facts_as(ClassifierFacts).get("trials", []) for arm in rates
            },
            "exported": {key: best.manifest.settings[key] for key in ("arm", "repeat")},
        },
        rows=rows,
        gain=gain,
    )
    if released := job.config.settings.get("released"):
        result["protocol"]["released"] = released
    if left_out:
        result["protocol"]["seen_in_pretraining"] = leaks["seen"]
        result["protocol"]["copies_of_training_rows"] = leaks.get("copies_of_training_rows", 0)
        result["whole_test_split"] = compared(list(range(len(test))))[0]
    note = f"On {len(counted):,} test rows.{left_out_rows(result['protocol'])}"
    with job.publish("verdict") as draft:
        _write_predictions(draft.folder / "predictions.csv", task, table, best)
        if describe_export:
            exporting = replace(job, out=draft.folder / "classifier", notices=[], writes=())
            with exporting.publish("huggingface") as export:
                shutil.copyfile(best.file(WEIGHTS), export.folder / WEIGHTS)
                describe_export(export.folder, task, _settings_of(best, kind), result)
                export.facts = FinetunedExportFacts(
                    format_version=task.export_version, task=settings.task, labels=task.labels
                )
        write_scores(draft.folder / "metrics.json", result, "Fine-tuning", note)
        draft.facts = result
