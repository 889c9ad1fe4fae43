"""Whole runs through Snakemake, with the images built beforehand."""

import json
from pathlib import Path

from benchmarks.measuring import measure, show
from surefoot import ROOT

SNAKEMAKE = ROOT / "run", "snakemake", "--cores=all"
CLIPS = 15_000


def demo(folder: Path) -> None:
    measure(*SNAKEMAKE, "prepare", folder=folder)
    show("the demo", f"{measure(*SNAKEMAKE, folder=folder).seconds / 60:.2f} min")


def plans(folder: Path) -> None:
    """Dry runs of large studies. The first of each reads the files, and the second is timed."""
    (clips := folder / "mocap").mkdir()
    for number in range(CLIPS):
        (clips / f"{number}.bvh").write_text(str(number))
    (folder / "captions.tsv").touch()
    demo = {"xlnet": {"preset": "demo"}, "motion": {"preset": "demo"}}
    sources = {"path": "mocap", "captions": "captions.tsv"}
    studies = {
        "the demo": demo,
        "64 runs of both branches": demo | {"seeds": list(range(64))},
        f"{CLIPS:,} clips": {"motion": {"dataset": {"sources": sources}}},
    }
    for name, config in studies.items():
        (folder / "study.yaml").write_text(json.dumps(config))
        command = *SNAKEMAKE, "--dry-run", "--configfile=study.yaml"
        _, cost = (measure(*command, folder=folder) for _ in range(2))
        show(f"a dry run of {name}", f"{cost.seconds:.1f} s")


def mocap_import(data: Path, folder: Path) -> None:
    tables = sorted(data.glob("mocap/*/captions.tsv"))
    sources = [{"path": str(table.parent), "captions": str(table)} for table in tables]
    (folder / "study.yaml").write_text(json.dumps({"motion": {"dataset": {"sources": sources}}}))
    measure(*SNAKEMAKE, "prepare", "--configfile=study.yaml", folder=folder)
    cost = measure(*SNAKEMAKE, "motion_dataset", "--configfile=study.yaml", folder=folder)
    show(
        f"{len(list(data.glob('mocap/**/*.bvh')))} BVH files to a verified dataset",
        f"{cost.seconds:.0f} s",
    )
