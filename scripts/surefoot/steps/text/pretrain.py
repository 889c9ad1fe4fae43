"""Pretrains XLNet."""

from pathlib import Path

from surefoot.artifacts import Job, folder_of
from surefoot.artifacts.facts import RecordIndexFacts
from surefoot.config.inputs.artifacts import records_folder
from surefoot.config.sections.xlnet import ModelSettings, PretrainSettings
from surefoot.graph import Context, Node, cached
from surefoot.steps.text import convert, gather_records, read_checkpoint, verify_records

REHEARSED_VALIDATION_BATCHES, REHEARSED_HASHES = 4, 1000


@cached
def node(context: Context) -> Node:
    """In a study without text, `convert` takes this step's place."""
    if not context.xlnet.has_text:
        return convert.node(context)
    return Node(
        run,
        version=1,
        seed=context.study.seed,
        settings={
            "model": context.setting("xlnet.model", without=("path", "hub", "revision")),
            "train": context.setting("xlnet.train"),
        },
        inputs={
            "records": gather_records.own_or_brought(context),
            "index": verify_records.node(context),
            "start": read_checkpoint.starting_weights(context),
        },
        public={"xlnet/model": ""},
        runtime="xlnet",
        devices="all",
        trainings={"pretrain": "xlnet.train"},
    )


def run(job: Job, *, records: Path, index: Path, start: Path | None = None) -> None:
    from surefoot.disk.fingerprints import MOST_HASHES, Fingerprints
    from surefoot.records.fingerprints import fingerprints_of
    from surefoot.records.reading import RecordSet
    from surefoot.runner.loop import reseed
    from surefoot.runner.training import train
    from surefoot.xlnet import weights
    from surefoot.xlnet.head_start import give_head_start
    from surefoot.xlnet.model import XLNet
    from surefoot.xlnet.pretrained import load_pretrained, seen_by
    from surefoot.xlnet.pretraining import Pretraining

    settings, verified = job.setting("train", PretrainSettings), job.read(index, "record_index")
    record_set = RecordSet(records_folder(records), verified)
    reseed(job.seed)
    shape = job.setting("model", ModelSettings)
    if start:
        model = load_pretrained(job, folder_of(start), shape, settings, record_set.vocab_size)
    else:
        model = XLNet(shape, record_set.vocab_size, settings.dropout, settings.dropatt)
    model.recomputes = job.machine.recompute
    if job.machine.compile:  # The CPU's image has no compiler, so a self-test only traces there.
        model.compile_layers("inductor" if job.machine.gpu else "aot_eager")
    limit = REHEARSED_VALIDATION_BATCHES if job.rehearsal else None
    trainable = Pretraining(model, record_set, settings, job.seed, limit)
    if settings.init == "neighbours" and not start:
        give_head_start(model, trainable.unigram_cost)
    trained = train(trainable, settings, job)

    loss, baseline = (trained.validation.get(name) for name in ("val_loss", "unigram_entropy"))
    if loss is not None and baseline is not None and loss >= baseline:
        job.notice(
            f"XLNet is no better than its baseline: its held-out loss is {loss:.3f} nats, and "
            f"unigram frequencies alone give {baseline:.3f}. Train for more steps, or change "
            "learning_rate."
        )
    seen = seen_by(folder_of(start)) if start else Fingerprints()
    if trained.steps:
        seen |= fingerprints_of(record_set, REHEARSED_HASHES if job.rehearsal else MOST_HASHES)
    tokenizer = verified.facts_as(RecordIndexFacts)["tokenizer"]
    weights.publish(job, model, settings, trained, tokenizer, seen)
