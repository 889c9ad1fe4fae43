"""Takes the VAE out of a checkpoint of MLD or MotionGPT3, or out of a model folder of ours."""

from pathlib import Path

from surefoot.artifacts import MANIFEST, Job
from surefoot.artifacts.facts import VaeFacts
from surefoot.config.inputs.artifacts import checkpoint_or_ours
from surefoot.graph import Context, Node, cached
from surefoot.steps.motion import verify_dataset


@cached
def node(context: Context) -> Node | None:
    if not (files := context.files("motion.vae.path") or context.files("motion.model.path")):
        return None
    return Node(
        run,
        version=1,
        name="vae",
        rule="bring_vae",
        settings={
            "path": context.setting(files.setting),
            "heads": context.setting("motion.vae.heads"),
        },
        inputs={"dataset": verify_dataset.node(context)},
        files=[files],
        public={"motion/vae": ""},
        runtime="motion",
        gb=2 + 2 * files.megabytes / 1000,
    )


def run(job: Job, *, dataset: Path) -> None:
    from surefoot.disk.fingerprints import Fingerprints
    from surefoot.mocap.samples import MotionData
    from surefoot.motion_lm.pretrained.checkpoint_import import codec_of_checkpoint
    from surefoot.motion_lm.vae.codec import Codec

    data = MotionData(job.read(dataset, "samples"))
    path = checkpoint_or_ours(job.setting("path", str))[0]
    if path.name == MANIFEST:
        codec = Codec.for_dataset(job.read(path, "motion_model"), data, "vae")
    else:
        codec = codec_of_checkpoint(job, path, data)
    with job.publish("vae") as draft:
        codec.save(draft.folder)
        if path.name == MANIFEST:
            Fingerprints.read(path.parent).save(draft.folder)
        draft.facts = VaeFacts(shape=codec.vae.shape.model_dump())
