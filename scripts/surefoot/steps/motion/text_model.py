"""Trains a GPT-2 on the captions and the tasks' wording: a new one, or the user's."""

from pathlib import Path

from surefoot.artifacts.files import checksum
from surefoot.artifacts.job import Job
from surefoot.config.brought import GPT2_FILES
from surefoot.config.motion import TextModelSettings
from surefoot.mocap.samples import MotionData
from surefoot.motion_lm.backbone import BackboneShape, TextModel
from surefoot.motion_lm.gpt2 import load_gpt2, load_vocabulary, save_gpt2
from surefoot.motion_lm.text_training import NextToken
from surefoot.motion_lm.vocabulary import MOST_TOKENS, Vocabulary
from surefoot.runner.loop import reseed
from surefoot.runner.training import train
from surefoot.text import fast_tokenizer
from surefoot.text.encoding import Encoder
from surefoot.text.symbols import EOD


def _new(job: Job, settings: TextModelSettings, tokenizer: Path) -> tuple[TextModel, Vocabulary]:
    encoder = Encoder.of(job.read(tokenizer, "tokenizer"))
    size = len(encoder.vocabulary)
    reseed(job.seed)
    shape = BackboneShape(size, MOST_TOKENS, settings.width, settings.layers, settings.heads)
    return TextModel(shape), Vocabulary(fast_tokenizer.convert(encoder), size, EOD)


def _brought(job: Job, folder: Path) -> tuple[TextModel, Vocabulary]:
    job.inputs |= {name: checksum(folder / name) for name in GPT2_FILES}
    return load_gpt2(folder), load_vocabulary(folder)


def run(job: Job, *, dataset: Path, start: Path) -> None:
    """`start` is a file of a GPT-2's folder if the settings bring one, and else a tokenizer."""
    settings = job.setting("text_model", TextModelSettings)
    data = MotionData(job.read(dataset, "samples"), few=bool(job.rehearsal))
    brought = settings.hub or settings.path
    model, vocabulary = _brought(job, start.parent) if brought else _new(job, settings, start)
    task = NextToken(model, vocabulary, data, settings, job.seed)
    trained = train(task, settings, job)
    with job.publish("text_model") as draft:
        save_gpt2(model, vocabulary.end_of_text, draft.folder)
        trained.record_in(draft)
        draft.facts = vocabulary.save(draft.folder)
