"""Builds the spliced clips, and encodes them with the frozen VAE."""

from pathlib import Path

from surefoot.artifacts import Job
from surefoot.graph import Context, Node, cached
from surefoot.steps.motion import splice_clips, vae, verify_dataset


@cached
def node(context: Context) -> Node:
    return Node(
        run,
        version=1,
        inputs={
            "dataset": verify_dataset.node(context),
            "vae": vae.own_or_brought(context),
            "splices": splice_clips.node(context),
        },
        runtime="motion",
        devices="one",
    )


def run(job: Job, *, dataset: Path, vae: Path, splices: Path) -> None:
    from surefoot.mocap.augmenting.captioned import read_splices, share_drawn
    from surefoot.mocap.augmenting.splices import Splicer
    from surefoot.mocap.samples import MotionData
    from surefoot.motion_lm.training.spliced_clips import SplicedClips
    from surefoot.motion_lm.vae.codec import Codec
    from surefoot.runner.device import device_for

    data, trained = MotionData.read(job, dataset), job.read(vae, "vae")
    codec, drawn = Codec.for_dataset(trained, data), read_splices(job.read(splices, "splices"))
    codec.vae.to(device_for(job.machine))
    with job.on_a_sample(share_drawn(data)):
        clips = SplicedClips.encode(codec, Splicer(data), drawn, job.scratch)
    with job.publish("spliced_clips") as draft:
        clips.save(draft.folder)
        draft.facts = {"vae": trained.digest}
