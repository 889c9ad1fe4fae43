"""Joins HumanML3D's clips with the official captions and splits."""

from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.config.inputs.humanml3d import KEY
from surefoot.graph.context import Context
from surefoot.graph.declaring import once
from surefoot.graph.files import REPOSITORY
from surefoot.graph.node import Node
from surefoot.steps.motion import import_amass


@once
def node(given: Context) -> Node | None:
    if not given.motion.dataset.humanml3d.is_given:
        return None
    return Node(
        run,
        version=1,
        name="dataset",
        rule="build_humanml3d",
        settings={"humanml3d": given.setting(KEY)},
        inputs={"imported": import_amass.node(given)},
        files=[given.files(REPOSITORY)],
        public={"motion/dataset": ""},
        minutes=10 + given.megabytes("motion") / 200,
    )


def run(job: Job, *, imported: list[Path]) -> None:
    from surefoot.mocap.humanml3d.building import build_humanml3d

    build_humanml3d(job, imported)
