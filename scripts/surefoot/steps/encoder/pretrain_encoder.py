"""Pretrains the encoder further, on the user's corpus."""

import shutil
from pathlib import Path

from surefoot.artifacts import Job
from surefoot.artifacts.facts import EncoderFacts
from surefoot.config.sections.encoder import MaskedTrainingSettings
from surefoot.disk import FINGERPRINTS
from surefoot.graph import Context, Node, cached
from surefoot.steps.encoder import bring_encoder, tokenize_corpus

KINDS = "encoder", "released_encoder"
"""The kinds of artifact that `node` may give."""


@cached
def node(context: Context) -> Node:
    """Without a corpus, the released model takes this step's place."""
    if not (tokens := tokenize_corpus.node(context)):
        return bring_encoder.node(context)
    return Node(
        run,
        version=1,
        seed=context.study.seed,
        settings={"train": context.setting("encoder.train")},
        inputs={"tokens": tokens, "start": bring_encoder.node(context)},
        runtime="encoder",
        devices="all",
        trainings={"pretrain_encoder": "encoder.train"},
    )


def baseline(context: Context) -> Node | None:
    """Returns the released model, if the study pretrains it further."""
    return tokenize_corpus.node(context) and bring_encoder.node(context)


def run(job: Job, *, tokens: Path, start: Path) -> None:
    from surefoot.disk.fingerprints import MOST_HASHES, STRIDE, Fingerprints
    from surefoot.encoder.loading import load_masked, tokenizer_in, weights_of
    from surefoot.encoder.pretraining import MaskedPretraining
    from surefoot.records.fingerprints import TOKENS, runs_in
    from surefoot.runner.training import train
    from surefoot.runner.weights import WEIGHTS, save_weights

    settings, released = (
        job.setting("train", MaskedTrainingSettings),
        job.read(start, "released_encoder"),
    )
    network, tokenizer = load_masked(released), tokenizer_in(released.folder)
    if job.machine.recompute:
        network.activation_checkpointing_enable()
    trainable = MaskedPretraining(
        network, tokenizer, job.read(tokens, "tokenized"), settings, job.seed
    )
    trained, text = train(trainable, settings, job), trainable.text.tokens
    covered = text[: STRIDE * MOST_HASHES]
    runs = [runs_in(covered, STRIDE)] if len(covered) >= TOKENS else []
    seen = Fingerprints.read(released.folder) | Fingerprints.of(
        runs, is_whole=len(covered) == len(text)
    )
    with job.publish("encoder") as draft:
        for name in released.manifest.checksums.keys() - {WEIGHTS, FINGERPRINTS}:
            shutil.copyfile(released.file(name), draft.folder / name)
        save_weights(weights_of(network), draft.folder / WEIGHTS)
        trained.record_in(draft)
        seen.save(draft.folder)
        metrics = {"steps": trained.steps, "world_size": trained.world_size}
        metrics_of_run = metrics | {"precision": job.precision, "train_loss": trained.loss}
        draft.facts = {**released.facts_as(EncoderFacts), "metrics": metrics_of_run}
