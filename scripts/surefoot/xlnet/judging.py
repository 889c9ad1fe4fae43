"""Writes the verdict on the fine-tuned models: their scores, and the best one's export."""

import csv
import shutil
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from surefoot.artifacts.files import digest_of, read_json
from surefoot.artifacts.job import Job
from surefoot.artifacts.manifest import Artifact
from surefoot.artifacts.scores import as_cell, shown, write_scores
from surefoot.config.xlnet import FinetuneSettings
from surefoot.runner.weights import WEIGHTS
from surefoot.text.encoding import Encoder
from surefoot.text.labelled import SEEN_ROWS, Labelled
from surefoot.xlnet import export, weights
from surefoot.xlnet.finetuning import PREDICTIONS
from surefoot.xlnet.verdict import compare_arms

METRICS_FORMAT_VERSION = 1
MOSTLY_TRUNCATED = 0.25


def _write_predictions(path: Path, table: Labelled, predicted: list[int]) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["text", "text2", "label", "predicted"])
        for (text, second, label), guess in zip(table.splits["test"], predicted, strict=True):
            rows.writerow(map(as_cell, (text, second, table.labels[label], table.labels[guess])))


def _export(job: Job, best: Artifact, model: Artifact, pieces: Artifact, labels: list[str]) -> None:
    shape, vocab_size = weights.settings_of(model)
    settings = FinetuneSettings(**best.manifest.settings["finetune"])
    with job.publish("huggingface") as draft:
        more = export.classifier_config(labels)
        export.write_config(shape, vocab_size, settings.dropout, draft.folder, **more)
        export.write_tokenizer(Encoder.of(pieces), draft.folder, model_max_length=settings.max_len)
        shutil.copyfile(best.file(WEIGHTS), draft.folder / WEIGHTS)


def judge(
    job: Job,
    *,
    runs: list[Path],
    model: Path,
    tokenizer: Path,
    labelled: Path,
    seen: Path | None = None,
) -> None:
    """`seen` lists the test rows that pretraining saw."""
    trained, pieces = job.read(model, "xlnet"), job.read(tokenizer, "tokenizer")
    examples = job.read(labelled, "labelled")
    table = Labelled.of(examples)
    classifiers = [job.read(path, "classifier", role=f"runs.{n}") for n, path in enumerate(runs)]
    predictions = defaultdict(list)
    for classifier in classifiers:
        predicted = read_json(classifier.file(PREDICTIONS))
        predictions[classifier.manifest.settings["arm"]].append(predicted)
    test = table.splits["test"]
    left_out = set(read_json(job.read(seen, "seen_rows").file(SEEN_ROWS)) if seen else ())
    counted = [number for number in range(len(test)) if number not in left_out]
    rows, gain = compare_arms(
        [test[number].label for number in counted],
        {arm: [[run[n] for n in counted] for run in each] for arm, each in predictions.items()},
    )
    best = max(classifiers, key=lambda each: each.facts["validation"]["macro_f1"])

    if gain["accuracy"]["mean"] <= gain["accuracy"]["ci95"]:
        job.notice(
            f"Pretraining is no better than its baseline on your table: accuracy changes by "
            f"{shown(gain['accuracy'])}. More rows or repeats narrow the interval."
        )
    if not seen and trained.facts["metrics"]["steps"]:
        job.notice(
            "Whether your records hold test rows was not checked, since that needs their text."
        )
    if (truncated := best.facts["truncated_share"]) > MOSTLY_TRUNCATED:
        job.notice(f"{truncated:.0%} of the table's rows were cut to xlnet.finetune.max_len.")
    result: dict[str, Any] = {
        "format_version": METRICS_FORMAT_VERSION,
        "protocol": examples.facts
        | {
            "test_split": digest_of([table.labels, [test[number] for number in counted]]),
            "repeats": len(predictions["pretrained"]),
            "batch_size": best.facts["batch_size"],
            "baseline": job.setting("baseline", str),
            "exported": {key: best.manifest.settings[key] for key in ("arm", "repeat")},
        },
        "rows": rows,
        "gain": gain,
    }
    if left_out:
        classes = Counter(test[number].label for number in counted)
        result["protocol"] |= {
            "seen_in_pretraining": len(left_out),
            "majority_accuracy": max(classes.values()) / len(counted),
        }
        result["whole_test_split"] = compare_arms([row.label for row in test], predictions)[0]
    with job.publish("verdict") as draft:
        predicted = read_json(best.file(PREDICTIONS))
        _write_predictions(draft.folder / "predictions.csv", table, predicted)
        if weights.settings_of(trained)[0].fits_transformers:
            exporting = replace(job, out=draft.folder / "classifier", notices=[])
            _export(exporting, best, trained, pieces, table.labels)
        write_scores(draft.folder / "metrics.json", result)
        draft.facts = result
