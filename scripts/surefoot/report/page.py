"""Fills the page from the manifests of a run."""

from collections.abc import Mapping
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from surefoot.artifacts.files import read_json
from surefoot.artifacts.manifest import Artifact
from surefoot.mocap.preview import PREVIEW
from surefoot.report.curves import as_address, loss_curve

METRICS = {
    "r_precision_1": "R@1 ↑",
    "r_precision_2": "R@2 ↑",
    "r_precision_3": "R@3 ↑",
    "fid": "FID ↓",
    "mm_dist": "MM-Dist ↓",
    "diversity": "Diversity",
    "movement": "Movement",
}


def render(artifacts: Mapping[str, Artifact]) -> str:
    """`artifacts` are by the name of their job."""
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    curves = {
        name: loss_curve(read_json(artifact.file("history.json")))
        for name, artifact in artifacts.items()
        if "history.json" in artifact.manifest.checksums
    }
    dataset = artifacts.get("dataset")
    has_preview = dataset is not None and PREVIEW in dataset.manifest.checksums
    return templates.get_template("page.html.jinja").render(
        artifacts=artifacts,
        facts={name: artifact.facts for name, artifact in artifacts.items()},
        notices=[notice for artifact in artifacts.values() for notice in artifact.manifest.notices],
        curves={name: curve for name, curve in curves.items() if curve},
        metrics=METRICS,
        preview=as_address(dataset.file(PREVIEW).read_bytes()) if dataset and has_preview else None,
    )
