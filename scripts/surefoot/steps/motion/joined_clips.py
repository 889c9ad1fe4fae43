"""Joins training clips in pairs, and encodes them with the frozen VAE."""

import time
from pathlib import Path

from surefoot.artifacts.facts import JoinedClipFacts
from surefoot.artifacts.job import Job
from surefoot.graph.context import Context
from surefoot.graph.declaring import once
from surefoot.graph.node import Node
from surefoot.steps.motion import vae, verify_dataset


@once
def node(given: Context) -> Node:
    return Node(
        run,
        version=2,
        inputs={"dataset": verify_dataset.node(given), "vae": vae.own_or_brought(given)},
        runtime="motion",
        devices="one",
    )


def run(job: Job, *, dataset: Path, vae: Path) -> None:
    from surefoot.mocap.samples import MotionData
    from surefoot.motion_lm.training.joined_clips import MOST_PAIRS, JoinedClips
    from surefoot.motion_lm.vae.codec import Codec
    from surefoot.runner.device import device_for

    data = MotionData(job.read(dataset, "samples"), few=bool(job.rehearsal))
    trained = job.read(vae, "vae")
    codec = Codec.for_dataset(trained, data)
    codec.vae.to(device_for(job.machine))
    started = time.monotonic()
    joined = JoinedClips.encode(codec, data)
    if job.rehearsal and joined.captions:
        pairs = min(MOST_PAIRS, len(joined.captions) / data.share_used("train"))
        more = pairs / len(joined.captions) - 1
        job.rehearsal.more_seconds += (time.monotonic() - started) * more
    with job.publish("joined_clips") as draft:
        joined.save(draft.folder)
        draft.facts = JoinedClipFacts(clips=len(joined.captions), vae=trained.digest)
