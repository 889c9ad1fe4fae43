"""Joins training clips in pairs, and encodes them with the frozen VAE."""

from pathlib import Path

from surefoot.artifacts import Job
from surefoot.artifacts.facts import JoinedClipFacts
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
    from surefoot.motion_lm.training.joined_clips import MOST_PAIRS, PAIRS_A_SAMPLE, JoinedClips
    from surefoot.motion_lm.vae.codec import Codec
    from surefoot.runner.device import device_for

    data = MotionData.read(job, dataset)
    trained = job.read(vae, "vae")
    codec = Codec.for_dataset(trained, data)
    codec.vae.to(device_for(job.machine))
    pairs = PAIRS_A_SAMPLE * len(data.splits["train"])
    with job.on_a_sample(max(data.share_used("train"), min(1, pairs / MOST_PAIRS))):
        joined = JoinedClips.encode(codec, data)
    with job.publish("joined_clips") as draft:
        joined.save(draft.folder)
        draft.facts = JoinedClipFacts(clips=len(joined.captions), vae=trained.digest)
