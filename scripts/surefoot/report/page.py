"""Fills the pages' templates."""

from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from surefoot.animation.picture import as_gif
from surefoot.artifacts.ownership import check_page
from surefoot.disk import atomic, read_json
from surefoot.disk.self_checksums import BLANK, FIELD, fill_in
from surefoot.mocap.dataset.preview import PREVIEW, captioned_rows
from surefoot.mocap.skeleton import SKELETONS
from surefoot.report import glossary
from surefoot.report.curves import as_address, curves_of
from surefoot.report.differences import Change, against_baselines, findings_of
from surefoot.report.graph import dag_in_words, dag_picture
from surefoot.report.results import Results, flat
from surefoot.wording import scores, verdict
from surefoot.wording.quantities import duration, size

PICTURE_PIXELS = 200
MEDIA_TYPES = {".csv": "text/csv", ".json": "application/json", ".tex": "application/x-tex"}


def write_page(template: str, path: Path, **values: object) -> None:
    check_page(path)
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(
        scores=scores,
        glossary=glossary,
        verdict=verdict,
        today=date.today(),
        zip=zip,
        flat=flat,
        blank_checksum=f"{FIELD} {BLANK}",
    )
    templates.tests["change"] = lambda cell: isinstance(cell, Change)
    templates.filters.update(duration=duration, size=size)
    templates.filters["count"] = "{:,}".format
    templates.filters["number"] = lambda value: "none" if value is None else f"{value:.3f}"
    with atomic(path) as partial:
        partial.write_text(templates.get_template(template).render(values), encoding="utf-8")
        fill_in(partial)


def _animated(example: dict[str, Any]) -> dict[str, Any]:
    skeleton = next(s for s in SKELETONS.values() if s.joints == len(example["real"][0]))
    return example | {
        name: as_address(as_gif(np.array(example[name]), skeleton, PICTURE_PIXELS), "image/gif")
        for name in ("real", "generated")
    }


def as_download(content: bytes, suffix: str) -> str:
    """Returns an address that holds the file, so that a copied page keeps it."""
    return as_address(content, MEDIA_TYPES[suffix])


def _downloads(results: Results, step: str) -> dict[str, str]:
    files = filter(None, (results.file(step, name) for name in ("metrics.csv", "metrics.tex")))
    return {path.name: as_download(path.read_bytes(), path.suffix) for path in files}


def write_report(results: Results, path: Path) -> None:
    preview, examples = results.file("dataset", PREVIEW), results.file("evaluate", "examples.json")
    write_page(
        "report.html",
        path,
        results=results,
        facts=results.facts,
        settings=results.outline.settings,
        differences=against_baselines(results),
        findings=list(findings_of(results).values()),
        downloads={step: _downloads(results, step) for step in results.made},
        tasks=verdict.verdicts_by_task(results.facts),
        costs=list(results.costs()),
        dag=dag_picture(results),
        dag_in_words=dag_in_words(results),
        curves=dict(curves_of(results)),
        preview=[(words, as_address(row)) for words, row in captioned_rows(preview)]
        if preview
        else [],
        examples=list(map(_animated, read_json(examples))) if examples else [],
    )
