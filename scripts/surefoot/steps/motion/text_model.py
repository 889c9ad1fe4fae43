"""Trains a small GPT-2 on the captions and the tasks' wording."""

from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.config.motion import TextModelSettings
from surefoot.mocap.samples import MotionData
from surefoot.motion_lm.backbone import BackboneShape, TextModel
from surefoot.motion_lm.text_model import NextToken, save_gpt2
from surefoot.motion_lm.vocabulary import MOST_TOKENS, Vocabulary
from surefoot.runner.loop import reseed
from surefoot.runner.training import train
from surefoot.text import fast_tokenizer
from surefoot.text.encoding import Encoder
from surefoot.text.symbols import EOD


def run(job: Job, *, dataset: Path, tokenizer: Path) -> None:
    settings = job.setting("text_model", TextModelSettings)
    data = MotionData(job.read(dataset, "samples"), few=bool(job.rehearsal))
    encoder = Encoder.of(job.read(tokenizer, "tokenizer"))
    vocabulary = Vocabulary(fast_tokenizer.convert(encoder), len(encoder.vocabulary), EOD)
    reseed(job.seed)
    shape = BackboneShape(
        vocabulary.size, MOST_TOKENS, settings.width, settings.layers, settings.heads
    )
    model = TextModel(shape)
    trained = train(
        NextToken(model, vocabulary, data, settings.batch_size, job.seed), settings, job
    )
    with job.publish("text_model") as draft:
        save_gpt2(model, vocabulary.end_of_text, draft.folder)
        trained.record_in(draft)
        draft.facts = vocabulary.save(draft.folder)
