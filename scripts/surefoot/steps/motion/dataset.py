"""Splits the imported clips, and writes them in HumanML3D's layout."""

from dataclasses import replace
from pathlib import Path

from surefoot.artifacts import Artifact, Job
from surefoot.disk import atomic
from surefoot.errors import UserError
from surefoot.files.drawn_splits import splits_of, write_splits
from surefoot.graph import Context, Input, Node, cached
from surefoot.graph.users_files import DATASET, SPLITS
from surefoot.steps.motion import humanml3d, import_mocap


@cached
def node(context: Context) -> Node:
    megabytes = context.megabytes("motion")
    dataset = Node(
        run,
        version=2,
        rule="build_dataset",
        settings={"dataset": context.setting("motion.dataset")},
        inputs={"imported": import_mocap.node(context), "splits": context.files(SPLITS)},
        folders={"joint_maps": "motion"},
        public={"motion/dataset": ""},
        minutes=10 + megabytes / 200,
        gb=2 + megabytes / 10_000,
    )
    if not context.motion.dataset.splits and (inherited := context.inherited_draw(dataset)):
        told = f"store/splits/earlier-{dataset.key}.json"
        folders = {**dataset.folders, "inherited": inherited, "inherited_splits": told}
        return replace(dataset, folders=folders)
    return dataset


def own_or_brought(context: Context) -> Input:
    return context.files(DATASET) or humanml3d.node(context) or node(context)


def run(
    job: Job,
    *,
    imported: list[Path],
    splits: Path | None = None,
    joint_maps: Path | None = None,
    inherited: Path | None = None,
    inherited_splits: Path | None = None,
) -> None:
    """`inherited` is this config's dataset as an earlier release drew it, from the study's history.

    If the draw differs now, the job stops once, and leaves the earlier one in `inherited_splits`.
    """
    from surefoot.mocap.dataset.building import build_dataset

    def check(drawn: dict[str, str]) -> None:
        if inherited and inherited_splits and not inherited_splits.exists():
            _stop_if_moved(drawn, splits_of(Artifact.open(inherited)), inherited_splits)

    build_dataset(job, imported=imported, kept=splits, joint_maps=joint_maps, check_draw=check)


def _stop_if_moved(drawn: dict[str, str], earlier: dict[str, str], file: Path) -> None:
    if not (moved := [take for take, split in drawn.items() if earlier.get(take, split) != split]):
        return
    with atomic(file) as partial:
        write_splits(partial, earlier)
    raise UserError(
        f"This study's split depends on its history. From the config and the files alone, "
        f"{len(moved)} take(s) get another: {moved[0]} was in {earlier[moved[0]]}, and would be in "
        f"{drawn[moved[0]]}.\nTo keep the split and the models, set {SPLITS} to {file}.\nTo let "
        "them go, run the same command again: the motion models are then trained anew."
    )
