"""Encodes the training clips with the frozen VAE."""

from pathlib import Path

from surefoot.artifacts import Job
from surefoot.artifacts.facts import LatentFacts
from surefoot.graph import Context, Node, cached
from surefoot.steps.motion import vae, verify_dataset


@cached
def node(context: Context) -> Node:
    return Node(
        run,
        version=2,
        inputs={"dataset": verify_dataset.node(context), "vae": vae.own_or_brought(context)},
        runtime="motion",
        devices="one",
    )


def run(job: Job, *, dataset: Path, vae: Path) -> None:
    from surefoot.mocap.samples import MotionData
    from surefoot.motion_lm.vae.codec import Codec
    from surefoot.motion_lm.vae.latents import EncodedPieces
    from surefoot.runner.device import device_for

    samples, trained = job.read(dataset, "samples"), job.read(vae, "vae")
    data = MotionData(samples, few=bool(job.rehearsal))
    codec = Codec.for_dataset(trained, data)
    codec.vae.to(device_for(job.machine))
    with job.on_a_sample(data.share_used("train")):
        pieces = EncodedPieces.encode(codec, data, data.splits["train"], job.scratch)
    with job.publish("latents") as draft:
        pieces.save(draft.folder)
        draft.facts = LatentFacts(
            scale=pieces.unit_scale(),
            vae=trained.digest,
            dataset=samples.digest,
        )
