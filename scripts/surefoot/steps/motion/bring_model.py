"""Makes MotionGPT3's checkpoint, or a model folder of ours, what stage 1 starts from."""

from dataclasses import replace
from pathlib import Path

from surefoot.artifacts import MANIFEST, Job
from surefoot.artifacts.facts import MotionModelFacts
from surefoot.config.inputs.artifacts import checkpoint_or_ours
from surefoot.graph import Context, Node, cached
from surefoot.steps.motion import text_model, vae


@cached
def node(context: Context) -> Node | None:
    if not (files := context.files("motion.model.path")):
        return None
    return Node(
        run,
        version=1,
        settings={
            name: context.setting(f"motion.model.{name}")
            for name in ("path", "dropout", "latent_scale")
        },
        inputs={
            "vae": vae.own_or_brought(context),
            "gpt2": None if files.path.name == MANIFEST else text_model.gpt2_or_tokenizer(context),
        },
        files=[files],
        runtime="motion",
        gb=4 + 3 * files.megabytes / 1000,
    )


def run(job: Job, *, vae: Path, gpt2: Path | None = None) -> None:
    """`gpt2` is a file of the folder whose tokenizer a checkpoint lacks."""
    from surefoot.disk.fingerprints import Fingerprints
    from surefoot.motion_lm.model import MotionModel
    from surefoot.motion_lm.pretrained.checkpoint_import import model_of_checkpoint
    from surefoot.motion_lm.vae.codec import Codec

    autoencoder, path = job.read(vae, "vae"), checkpoint_or_ours(job.setting("path", str))[0]
    if gpt2:
        model, depth = model_of_checkpoint(job, path, gpt2.parent, Codec.of(autoencoder)), 0
    else:
        ours = job.read(path, "motion_model")
        model, depth = MotionModel.of(ours), ours.facts_as(MotionModelFacts)["stages"]
        codec = replace(Codec.of(autoencoder), pose_offset=model.codec.pose_offset)
        model = replace(model, codec=codec)
    with job.publish("motion_model") as draft:
        draft.facts = {**model.save(draft.folder), "stages": depth, "vae": autoencoder.digest}
        if not gpt2:
            Fingerprints.read(path.parent).save(draft.folder)
