"""Fine-tunes one arm of one repeat, and predicts the test rows with it."""

from pathlib import Path

import numpy as np

from surefoot.artifacts.files import write_json
from surefoot.artifacts.job import Job
from surefoot.artifacts.manifest import Artifact, folder_of
from surefoot.config.xlnet import FinetuneSettings, PretrainSettings
from surefoot.runner.device import device_for
from surefoot.runner.loop import reseed
from surefoot.runner.training import train
from surefoot.runner.weights import WEIGHTS, save_weights
from surefoot.text.encoding import Encoder
from surefoot.text.labelled import Labelled
from surefoot.xlnet import export, weights
from surefoot.xlnet.bringing import bring
from surefoot.xlnet.classifying import Classifier, Classifying
from surefoot.xlnet.model import XLNet

PREDICTIONS = "predictions.json"


def _starting_point(job: Job, trained: Artifact, start: Path | None, dropout: float) -> XLNet:
    if job.setting("arm", str) == "pretrained":
        return weights.load(trained, dropout)
    shape, pieces = weights.settings_of(trained)
    if start:
        return bring(job, folder_of(start), shape, PretrainSettings(dropout=dropout), pieces)
    return XLNet(shape, pieces, dropout)


def finetune(
    job: Job, *, model: Path, tokenizer: Path, labelled: Path, start: Path | None = None
) -> None:
    """Both arms of a repeat get the same batches."""
    settings, repeat = job.setting("finetune", FinetuneSettings), job.setting("repeat", int)
    trained, pieces = job.read(model, "xlnet"), job.read(tokenizer, "tokenizer")
    trained.require("tokenizer", pieces.digest)
    table = Labelled.of(job.read(labelled, "labelled"))
    seed = int(np.random.SeedSequence([job.seed, repeat]).generate_state(1)[0])
    reseed(seed)
    xlnet = _starting_point(job, trained, start, settings.dropout)
    classifier = Classifier(xlnet, len(table.labels), settings.dropout)
    if settings.even_top_layer:
        classifier.even_out_top_layer()
    words = export.tokenizer_of(Encoder.of(pieces))
    task = Classifying(classifier, words, table, settings, seed, few=bool(job.rehearsal))
    result = train(task, settings, job)
    with job.publish("classifier") as draft:
        save_weights(classifier.public_weights(), draft.folder / WEIGHTS)
        predicted = task.eval().to(device_for(job.machine)).predict("test")
        write_json(draft.folder / PREDICTIONS, predicted)
        result.record_in(draft)
        rows = [encoding for split in task.splits.values() for encoding, _ in split]
        draft.facts = {
            "batch_size": task.batch_size,
            "validation": result.validation,
            "truncated_share": sum(bool(encoding.overflowing) for encoding in rows) / len(rows),
        }
