"""Stores a brought XLNet as ours, for a study with no text to train or score it on."""

from pathlib import Path

from surefoot.artifacts import Job, folder_of
from surefoot.artifacts.facts import TokenizerFacts
from surefoot.config.sections.xlnet import ModelSettings, PretrainSettings
from surefoot.graph import Context, Node, cached
from surefoot.steps.text import read_checkpoint, tokenizer


@cached
def node(context: Context) -> Node:
    return Node(
        run,
        version=1,
        name="pretrain",
        rule="convert",
        seed=context.study.seed,
        settings={
            "model": context.setting("xlnet.model", without=("path", "hub", "revision")),
            "train": context.setting("xlnet.train", only=("precision", "dropout", "dropatt")),
        },
        inputs={
            "start": read_checkpoint.starting_weights(context),
            "tokenizer": tokenizer.node(context),
        },
        public={"xlnet/model": ""},
        runtime="xlnet",
        gb=8,
    )


def run(job: Job, *, start: Path, tokenizer: Path) -> None:
    from surefoot.runner.history import History, Trained
    from surefoot.xlnet.pretrained import load_pretrained, seen_by
    from surefoot.xlnet.weights import publish

    settings, pieces = job.setting("train", PretrainSettings), job.read(tokenizer, "tokenizer")
    shape = job.setting("model", ModelSettings)
    model = load_pretrained(
        job, folder_of(start), shape, settings, pieces.facts_as(TokenizerFacts)["vocab_size"]
    )
    publish(job, model, settings, Trained(History(), 1), pieces.digest, seen_by(folder_of(start)))
