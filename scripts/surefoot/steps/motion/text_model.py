"""Trains a GPT-2 on the captions and the objectives' wording: a new one, or the user's."""

from pathlib import Path

from surefoot.artifacts import Job
from surefoot.config.inputs.artifacts import GPT2_FILES, model_files
from surefoot.config.sections.motion import TextModelSettings
from surefoot.disk import checksum
from surefoot.graph import Context, Input, Node, cached
from surefoot.steps import download
from surefoot.steps.motion import caption_tokenizer, verify_dataset


@cached
def gpt2_or_tokenizer(context: Context) -> Input:
    return (
        download.node(context, "gpt2", "motion.text_model", [[name] for name in GPT2_FILES])
        or context.files("motion.text_model.path")
        or caption_tokenizer.node(context)
    )


@cached
def node(context: Context) -> Node:
    return Node(
        run,
        version=2,
        rule="train_text_model",
        seed=context.study.seed,
        settings={"text_model": context.setting("motion.text_model")},
        inputs={"dataset": verify_dataset.node(context), "start": gpt2_or_tokenizer(context)},
        public={"motion/text_model": ""},
        runtime="motion",
        devices="all",
        trainings={"text_model": "motion.text_model"},
    )


def run(job: Job, *, dataset: Path, start: Path) -> None:
    """`start` is a file of a GPT-2's folder if the settings bring one, and else a tokenizer."""
    from surefoot.mocap.samples import MotionData
    from surefoot.motion_lm.network.backbone import BackboneShape, TextModel
    from surefoot.motion_lm.network.gpt2 import load_gpt2, load_vocabulary, save_gpt2
    from surefoot.motion_lm.prompts.vocabulary import MOST_TOKENS, Vocabulary
    from surefoot.motion_lm.training.text_model import NextToken
    from surefoot.runner.loop import reseed
    from surefoot.runner.training import train
    from surefoot.text import fast_tokenizer
    from surefoot.text.encoding import Encoder
    from surefoot.text.symbols import EOD

    settings = job.setting("text_model", TextModelSettings)
    data = MotionData.read(job, dataset)
    if settings.hub or settings.path:
        job.inputs |= {path.name: checksum(path) for path in model_files(start.parent)}
        model, vocabulary = load_gpt2(start.parent), load_vocabulary(start.parent)
    else:
        encoder = Encoder.of(job.read(start, "tokenizer"))
        size = len(encoder.vocabulary)
        reseed(job.seed)
        shape = BackboneShape(size, MOST_TOKENS, settings.width, settings.layers, settings.heads)
        model, vocabulary = TextModel(shape), Vocabulary(fast_tokenizer.convert(encoder), size, EOD)
    trainable = NextToken(model, vocabulary, data, settings, job.seed)
    trained = train(trainable, settings, job)
    with job.publish("text_model") as draft:
        save_gpt2(model, vocabulary.end_of_text, draft.folder)
        trained.record_in(draft)
        draft.facts = vocabulary.save(draft.folder)
