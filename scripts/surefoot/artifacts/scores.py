"""A table of scores with their intervals, as JSON for programs, CSV for sheets and LaTeX."""

import csv
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from surefoot.artifacts.files import write_json

Rows = Mapping[str, Mapping[str, Mapping[str, float]]]
"""A table of scores, as {row: {metric: {mean, ci95}}}."""
JACKKNIFE = "jackknife.json"
"""Holds motion scores with each group of test takes left out in turn."""
BROUGHT = "brought"
"""The row of a motion model as it was brought, before this study trained it."""
SUFFIXES = ".json", ".csv", ".tex"
HEADINGS = {
    **{f"r_precision_{top}": f"R@{top}" for top in (1, 2, 3)},
    "fid": "FID",
    "mm_dist": "MM-Dist",
    "multimodality": "MultiModality",
    "foot_sliding": "Foot sliding (cm/s)",
    "mpjpe_mm": "MPJPE (mm)",
    "bleu_1": "BLEU-1",
    "bleu_4": "BLEU-4",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr",
    "bertscore": "BERTScore",
    "macro_f1": "Macro-F1",
    "matthews": "Matthews' correlation",
    "pearson": "Pearson's r",
    "spearman": "Spearman's rho",
    "rmse": "RMSE",
    "entity_f1": "Entity F1",
    "val_loss": "Held-out loss",
    "train_loss": "Training loss",
}
GROUPS = {
    "caption_unseen_": "Captions, of clips whose own caption is not in training",
    "caption_": "Captions",
    "unseen_": "Motions, for captions that are not in training",
    "": "",
}
"""Titles by the start of a metric's name, the longest first."""


def heading(metric: str) -> str:
    if metric.startswith("caption_"):
        return f"Caption {heading(metric.removeprefix('caption_'))}"
    return HEADINGS.get(metric, metric.replace("_", " ").capitalize())


def in_words(metric: str) -> str:
    """Returns a metric's heading as it stands within a sentence."""
    name = heading(metric)
    is_common = metric in ("accuracy", "macro_f1", "entity_f1")
    return name[0].lower() + name[1:] if is_common else name


def metrics_of(rows: Mapping[str, Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(metric for scores in rows.values() for metric in scores))


def grouped(rows: Rows) -> dict[str, Rows]:
    """Divides the scores into tables that fit a page, by their titles."""
    tables: dict[str, dict[str, dict[str, Mapping[str, float]]]] = {}
    for row, scores in rows.items():
        for metric, score in scores.items():
            start = next(filter(metric.startswith, GROUPS))
            table = tables.setdefault(GROUPS[start], {})
            table.setdefault(row, {})[metric.removeprefix(start)] = score
    return dict(tables)


def shown(score: Mapping[str, float] | None, sign: str = "±") -> str:
    if not score:
        return ""
    digits = 3 if abs(score["mean"]) < 10 else 2
    return f"{score['mean']:.{digits}f} {sign} {score['ci95']:.{digits}f}"


def as_cell(text: str) -> str:
    """A spreadsheet would run text that starts like a formula. A signed number is none."""
    is_number = re.fullmatch(
        r"[-+]([$€£]?[0-9.,]*[0-9][.]?([eE][-+]?[0-9]+)? ?[%€]?)?", text.strip()
    )
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not is_number else text


def write_sheet(path: Path, rows: Iterable[Iterable[str]], separator: str = ",") -> None:
    """Writes users' text so that a spreadsheet shows it as it is."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(map(as_cell, row) for row in rows)


def _in_latex(text: str) -> str:
    named = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater"}
    return re.sub(
        r"[\\~^<>&%$#_{}]",
        lambda found: rf"\text{named[found[0]]}{{}}" if found[0] in named else f"\\{found[0]}",
        text,
    )


def _latex(rows: Rows) -> str:
    lines = [r"% Needs \usepackage{booktabs}. Means with 95\% confidence intervals."]
    for title, table in grouped(rows).items():
        metrics = metrics_of(table)
        header = ["", *(_in_latex(heading(metric)) for metric in metrics)]
        body = [
            [_in_latex(row), *(shown(scores.get(metric), r"$\pm$") for metric in metrics)]
            for row, scores in table.items()
        ]
        first, *rest = (" & ".join(cells) + r" \\" for cells in (header, *body))
        lines += ["", f"% {title}".strip(), rf"\begin{{tabular}}{{l{'r' * len(metrics)}}}"]
        lines += [r"\toprule", first, r"\midrule", *rest, r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def write_scores(path: Path, result: Mapping[str, Any]) -> None:
    """Writes `path` with each of `SUFFIXES`."""
    rows: Rows = result["rows"]
    columns = [(metric, part) for metric in metrics_of(rows) for part in ("mean", "ci95")]
    with path.with_suffix(".csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["row", *(f"{metric}_{part}" for metric, part in columns)])
        for row, scores in rows.items():
            table.writerow([as_cell(row), *(scores.get(m, {}).get(part) for m, part in columns)])
    path.with_suffix(".tex").write_text(_latex(rows), encoding="utf-8")
    write_json(path, result)
