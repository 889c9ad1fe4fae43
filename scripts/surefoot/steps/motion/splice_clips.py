"""Draws new clips from parts of the training clips, and captions them."""

from pathlib import Path

from surefoot.artifacts import Job
from surefoot.artifacts.facts import SpliceFacts
from surefoot.graph import Context, Node, cached
from surefoot.steps.motion import verify_dataset


@cached
def node(context: Context) -> Node | None:
    stages = [stage for _, stage in context.motion.stages]
    if not (kinds := sorted({kind for stage in stages for kind in stage.spliced_shares})):
        return None
    return Node(
        run,
        version=5,
        settings={"kinds": kinds},
        inputs={"dataset": verify_dataset.node(context)},
        runtime="motion",
        rehearsed_as=True,
    )


def run(job: Job, *, dataset: Path) -> None:
    from surefoot.mocap.augmenting.captioned import described_clips, joined_pairs, write_splices
    from surefoot.mocap.augmenting.splices import Splicer
    from surefoot.mocap.samples import MotionData

    splicer = Splicer(MotionData.read(job, dataset))
    makers = {"joined": joined_pairs, "described": described_clips}
    splices = {kind: list(makers[kind](splicer)) for kind in job.setting("kinds", list[str])}
    with job.publish("splices") as draft:
        write_splices(draft.folder, splices)
        draft.facts = SpliceFacts(clips={kind: len(each) for kind, each in splices.items()})
