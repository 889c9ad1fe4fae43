"""Writes `metrics.json`, and the folder that transformers loads."""

import shutil
from pathlib import Path

from surefoot.artifacts.files import atomic, write_json
from surefoot.artifacts.job import Job
from surefoot.artifacts.manifest import Artifact
from surefoot.runner.weights import WEIGHTS
from surefoot.text.encoding import Encoder
from surefoot.text.tokenizer import MODEL
from surefoot.xlnet import export, weights

METRICS_FORMAT_VERSION = 1


def run(job: Job, *, model: Path, tokenizer: Path, huggingface: Path, metrics: Path) -> None:
    """Its own artifact only says what became of the export, which may be skipped."""
    trained, pieces = job.read(model, "xlnet"), job.read(tokenizer, "tokenizer")
    trained.require("tokenizer", pieces.digest)
    settings, vocab_size = weights.settings_of(trained)
    if settings.fits_transformers:
        with Job(job.name, job.recipe, huggingface, inputs=job.inputs).publish(
            "huggingface"
        ) as draft:
            export.write_config(settings, vocab_size, trained.facts["dropout"], draft.folder)
            shutil.copyfile(trained.file(WEIGHTS), draft.folder / WEIGHTS)
            shutil.copyfile(pieces.file(MODEL), draft.folder / MODEL)
            export.write_tokenizer(Encoder.of(pieces), draft.folder)
            draft.facts = pieces.facts
    else:
        job.notice(
            f"There is no export for transformers, which needs n_head x d_head ({settings.n_head} "
            f"x {settings.d_head}) to equal d_model ({settings.d_model})."
        )
        if Artifact.find(huggingface, "huggingface"):  # of an earlier model
            shutil.rmtree(huggingface)
    with atomic(metrics) as partial:
        write_json(partial, {"format_version": METRICS_FORMAT_VERSION} | trained.facts["metrics"])
    with job.publish("export"):
        pass
