"""Joins HumanML3D's clips with the official captions and splits."""

from pathlib import Path

from surefoot.artifacts import Job
from surefoot.files.humanml3d import KEY
from surefoot.graph import Context, Node, cached
from surefoot.graph.users_files import REPOSITORY
from surefoot.steps.motion import import_amass


@cached
def node(context: Context) -> Node | None:
    if not context.motion.dataset.humanml3d.is_given:
        return None
    return Node(
        run,
        version=1,
        name="dataset",
        rule="build_humanml3d",
        settings={"humanml3d": context.setting(KEY)},
        inputs={"imported": import_amass.node(context)},
        files=[context.files(REPOSITORY)],
        public={"motion/dataset": ""},
        minutes=10 + context.megabytes("motion") / 200,
    )


def run(job: Job, *, imported: list[Path]) -> None:
    from surefoot.mocap.humanml3d.building import build_humanml3d

    build_humanml3d(job, imported)
