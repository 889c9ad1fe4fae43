"""Stores a brought XLNet as ours, for a study with no text to train or score it on."""

from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.artifacts.manifest import folder_of
from surefoot.config.xlnet import ModelSettings, PretrainSettings
from surefoot.runner.history import History, Trained
from surefoot.xlnet.bringing import bring
from surefoot.xlnet.weights import publish


def run(job: Job, *, start: Path, tokenizer: Path) -> None:
    settings, pieces = job.setting("train", PretrainSettings), job.read(tokenizer, "tokenizer")
    shape = job.setting("model", ModelSettings)
    model = bring(job, folder_of(start), shape, settings, pieces.facts["vocab_size"])
    publish(job, model, settings, Trained(History(), 1), pieces.digest)
