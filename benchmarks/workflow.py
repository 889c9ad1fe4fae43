"""Whole runs through Snakemake, with the images built beforehand."""

import json
from pathlib import Path

from benchmarks.measuring import measure, show
from surefoot import ROOT

SNAKEMAKE = ROOT / "run", "snakemake", "--cores=all"


def demo(folder: Path) -> None:
    measure(*SNAKEMAKE, "prepare", folder=folder)
    show("a dry run", f"{measure(*SNAKEMAKE, '--dry-run', folder=folder).seconds:.1f} s")
    show("the demo", f"{measure(*SNAKEMAKE, folder=folder).seconds / 60:.2f} min")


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
