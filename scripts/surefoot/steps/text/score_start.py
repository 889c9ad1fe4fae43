"""Scores the starting model on the held-out text, as the baseline of further pretraining."""

from pathlib import Path

from surefoot.artifacts import Job, folder_of
from surefoot.artifacts.facts import StartFacts
from surefoot.config.inputs.artifacts import records_folder
from surefoot.config.sections.xlnet import ModelSettings, PretrainSettings
from surefoot.graph import Context, Node, cached
from surefoot.steps.text import pretrain, read_checkpoint

OF_VALIDATION = "mem_len", "perm_size"
"""The settings of `xlnet.train` on which a held-out loss depends."""


@cached
def node(context: Context) -> Node | None:
    if not (read_checkpoint.starting_weights(context) and context.xlnet.train.steps):
        return None
    further = pretrain.node(context)
    return Node(
        run,
        version=1,
        seed=0,  # Validation has the same targets and orders for every seed.
        settings={
            "model": further.settings["model"],
            **{name: context.setting(f"xlnet.train.{name}") for name in OF_VALIDATION},
        },
        inputs=further.inputs,
        runtime="xlnet",
        devices="one",
    )


def run(job: Job, *, records: Path, index: Path, start: Path) -> None:
    from surefoot.records.reading import RecordSet
    from surefoot.runner.training import train
    from surefoot.xlnet.pretrained import load_pretrained
    from surefoot.xlnet.pretraining import Pretraining

    settings = PretrainSettings(
        steps=0, **{name: job.config.settings[name] for name in OF_VALIDATION}
    )
    record_set = RecordSet(records_folder(records), job.read(index, "record_index"))
    shape = job.setting("model", ModelSettings)
    model = load_pretrained(job, folder_of(start), shape, settings, record_set.vocab_size)
    limit = pretrain.REHEARSED_VALIDATION_BATCHES if job.rehearsal else None
    scored = train(Pretraining(model, record_set, settings, job.seed, limit), settings, job)
    job.notices.clear()  # Pretraining says the same of the model that it loads.
    with job.publish("start_score") as draft:
        draft.facts = StartFacts(val_loss=scored.validation.get("val_loss"))
