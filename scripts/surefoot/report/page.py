"""Fills the pages' templates."""

from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from surefoot.animation.picture import as_gif
from surefoot.artifacts import scores
from surefoot.artifacts.files import atomic, read_json
from surefoot.artifacts.ownership import check_page
from surefoot.artifacts.progress import duration, size
from surefoot.artifacts.verdict import findings
from surefoot.mocap.dataset.preview import PREVIEW
from surefoot.mocap.skeleton import SKELETONS
from surefoot.report import glossary
from surefoot.report.curves import as_address, curves_of
from surefoot.report.differences import against_baselines, beats_baselines
from surefoot.report.graph import dag_picture
from surefoot.report.results import Results

PICTURE_PIXELS = 200
DOWNLOADS = {"metrics.csv": "text/csv", "metrics.tex": "application/x-tex"}


def write_page(template: str, path: Path, **values: object) -> None:
    check_page(path)
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(scores=scores, glossary=glossary, today=date.today(), zip=zip)
    templates.filters.update(duration=duration, size=size)
    templates.filters["count"] = "{:,}".format
    templates.filters["number"] = lambda value: "none" if value is None else f"{value:.3f}"
    with atomic(path) as partial:
        partial.write_text(templates.get_template(template).render(values), encoding="utf-8")


def _animated(example: dict[str, Any]) -> dict[str, Any]:
    skeleton = next(s for s in SKELETONS.values() if s.joints == len(example["real"][0]))
    return example | {
        name: as_address(as_gif(np.array(example[name]), skeleton, PICTURE_PIXELS), "image/gif")
        for name in ("real", "generated")
    }


def _downloads(results: Results, step: str) -> dict[str, str]:
    """Returns a step's score files as addresses that hold them, so a copied page keeps them."""
    files = {name: results.file(step, name) for name in DOWNLOADS}
    return {
        name: as_address(path.read_bytes(), DOWNLOADS[name]) for name, path in files.items() if path
    }


def write_report(results: Results, path: Path) -> None:
    preview, examples = results.file("dataset", PREVIEW), results.file("evaluate", "examples.json")
    write_page(
        "report.html",
        path,
        results=results,
        facts=results.facts,
        settings=results.outline.settings,
        differences=against_baselines(results),
        findings=list(findings(results.facts, motion_lead_is_clear=beats_baselines(results))),
        downloads={step: _downloads(results, step) for step in ("judge", "evaluate")},
        data_sources=results.data_sources,
        costs=list(results.costs()),
        dag=dag_picture(results),
        curves=dict(curves_of(results)),
        preview=preview and as_address(preview.read_bytes()),
        examples=list(map(_animated, read_json(examples))) if examples else [],
    )
