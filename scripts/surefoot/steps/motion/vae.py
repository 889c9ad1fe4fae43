"""Trains the VAE."""

from pathlib import Path

from surefoot.artifacts import MANIFEST, Job
from surefoot.artifacts.facts import VaeFacts
from surefoot.config.sections.motion import VaeSettings, VaeShape
from surefoot.graph import Context, Input, Node, cached
from surefoot.steps.motion import bring_vae, verify_dataset


@cached
def node(context: Context) -> Node:
    return Node(
        run,
        version=2,
        rule="train_vae",
        seed=context.study.seed,
        settings={"vae": context.setting("motion.vae")},
        inputs={"dataset": verify_dataset.node(context)},
        public={"motion/vae": ""},
        runtime="motion",
        devices="all",
        trainings={"vae": "motion.vae"},
    )


def own_or_brought(context: Context) -> Input:
    """Returns the VAE that the stages use. Another study's is used where it lies."""
    files = context.files("motion.vae.path")
    if files and files.path.name == MANIFEST:
        return files
    return bring_vae.node(context) or node(context)


def run(job: Job, *, dataset: Path) -> None:
    from surefoot.mocap.samples import MotionData
    from surefoot.mocap.seen import fingerprints_of
    from surefoot.motion_lm.vae.codec import Codec, new_vae
    from surefoot.motion_lm.vae.training import Reconstruction
    from surefoot.runner.loop import reseed
    from surefoot.runner.training import train

    settings = job.setting("vae", VaeSettings)
    data = MotionData.read(job, dataset)
    shape = VaeShape(**settings.model_dump(include=set(VaeShape.model_fields)))
    reseed(job.seed)
    vae = new_vae(shape, data.statistics, settings.dropout)
    trained = train(Reconstruction(vae, data, settings, job.seed), settings, job)
    with job.publish("vae") as draft:
        Codec(vae, data.statistics).save(draft.folder)
        trained.record_in(draft)
        fingerprints_of(data).save(draft.folder)
        draft.facts = VaeFacts(shape=shape.model_dump())
