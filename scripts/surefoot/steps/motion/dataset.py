"""Splits the imported clips, and writes them in HumanML3D's layout."""

from dataclasses import replace
from pathlib import Path

from surefoot.artifacts.drawn_splits import EARLIER_SPLITS, PINNED
from surefoot.artifacts.job import Job
from surefoot.graph.context import Context
from surefoot.graph.declaring import once
from surefoot.graph.files import DATASET
from surefoot.graph.node import Input, Node
from surefoot.steps.motion import humanml3d, import_mocap


@once
def node(given: Context) -> Node:
    megabytes = given.megabytes("motion")
    dataset = Node(
        run,
        version=2,
        rule="build_dataset",
        settings={"dataset": given.setting("motion.dataset")},
        inputs={"imported": import_mocap.node(given)},
        folders={"joint_maps": "motion", "pinned": PINNED},
        public={"motion/dataset": ""},
        minutes=10 + megabytes / 200,
        gb=2 + megabytes / 10_000,
    )
    if earlier := given.earlier_splits(dataset):
        return replace(dataset, settings={**dataset.settings, EARLIER_SPLITS: earlier})
    return dataset


def own_or_brought(given: Context) -> Input:
    return given.files(DATASET) or humanml3d.node(given) or node(given)


def run(
    job: Job, *, imported: list[Path], joint_maps: Path | None = None, pinned: Path | None = None
) -> None:
    from surefoot.mocap.dataset.building import build_dataset

    build_dataset(job, imported=imported, joint_maps=joint_maps, pinned=pinned)
