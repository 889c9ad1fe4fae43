"""A comparison's table: a row for each variant and baseline, with its scores over the seeds."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import starmap

from surefoot.config.dotted import lookup
from surefoot.config.sections.study import BRANCHES
from surefoot.disk import digest_of
from surefoot.report.results import Results
from surefoot.wording.scores import BROUGHT, Rows, Score, column_of, described, students_margin
from surefoot.wording.verdict import verdicts_by_task

OWN = ""
"""The name of a run's own row, beside those of its baselines."""
MOTION_BASELINES = BROUGHT, "real", "frozen", "shuffled"
LOSSES = {
    (OWN, "val_loss"): "pretrain.metrics.val_loss",
    (OWN, "train_loss"): "pretrain.metrics.train_loss",
    ("start", "val_loss"): "score_start.val_loss",
    ("unigram", "val_loss"): "pretrain.metrics.unigram_entropy",
}
OF_STEPS = {
    "export_encoder": ("encoder", "val_loss"),
    "score_pairs": ("minimal pairs", "accuracy"),
    "score_pairs_encoder": ("encoder's minimal pairs", "accuracy"),
}
"""The further steps that have rows of scores, with the name and the metric of their column."""


def variants_of(runs: Mapping[str, Results]) -> dict[str, list[str]]:
    """Groups the names of the runs that differ only in their seed, under the name they share."""
    groups: dict[tuple[str, int], list[str]] = defaultdict(list)
    seen: dict[tuple[str, object], int] = defaultdict(int)
    for name, run in runs.items():
        settings = run.outline.settings
        config = digest_of(list(map(settings.get, BRANCHES)))
        # Runs of one config and one seed are no independent draws, so they stay apart.
        groups[config, seen[config, settings.get("seed")]].append(name)
        seen[config, settings.get("seed")] += 1
    variants = {}
    for names in groups.values():
        shared, *others = {re.sub(r"-seed\d+$", "", name) for name in names}
        is_named = names[1:] and not others and shared not in variants
        variants[shared if is_named else ", ".join(names)] = names
    return variants


def scores_of(run: Results) -> Iterator[tuple[str, str, Score]]:
    """Yields each of a run's scores, with its row and its column."""
    for (row, column), fact in LOSSES.items():
        if (loss := lookup(run.facts, fact)) is not None:
            yield row, column, described(column, [loss], 0)
    for step, (start, metric) in OF_STEPS.items():
        for arm, scores in (lookup(run.facts, f"{step}.rows") or {}).items():
            # The groups of minimal pairs stay in each run's own report.
            own = {n: each for n, each in scores.items() if n == metric or metric == "val_loss"}
            row = OWN if arm == "pretrained" else arm
            yield from (
                (row, f"{start}{'_' if '.' in n else '.'}{n}", each) for n, each in own.items()
            )
    for task, verdict in verdicts_by_task(run.facts).items():
        for arm, scores in verdict["rows"].items():
            row = OWN if arm == "pretrained" else arm
            yield from ((row, column_of(task, metric), each) for metric, each in scores.items())
    rows = lookup(run.facts, "evaluate.rows") or {}
    for name, row in {
        **dict.fromkeys(list(rows)[-1:], OWN),
        **{n: n for n in MOTION_BASELINES},
    }.items():
        yield from ((row, m, each) for m, each in rows.get(name, {}).items() if "unseen_" not in m)


def headlines_of(runs: Mapping[str, Results]) -> list[str]:
    """Returns the columns on which the runs' verdicts rest."""
    verdicts = (each for run in runs.values() for each in verdicts_by_task(run.facts).items())
    of_tasks = (column_of(t, each["protocol"].get("headline", "accuracy")) for t, each in verdicts)
    present = {column for run in runs.values() for _, column, _ in scores_of(run)}
    wanted = dict.fromkeys(
        ["val_loss", *starmap(column_of, OF_STEPS.values()), *of_tasks, "r_precision_3", "fid"]
    )
    return [column for column in wanted if column in present]


def _over_seeds(column: str, scores: list[Score]) -> Score:
    """With one seed, the run's own repeats give the interval."""
    means = [score["mean"] for score in scores]
    return described(column, means, students_margin(means)) if scores[1:] else scores[0]


def table_of(runs: Mapping[str, Results]) -> Rows:
    """A baseline that is the same for all variants has one row."""
    found: dict[str, dict[str, dict[str, Score]]] = {OWN: {}}  # by row, variant and column
    for variant, names in (variants := variants_of(runs)).items():
        of_seeds = defaultdict(list)
        for row, column, score in (each for name in names for each in scores_of(runs[name])):
            of_seeds[row, column].append(score)
        for (row, column), scores in of_seeds.items():
            cells = found.setdefault(row, {}).setdefault(variant, {})
            cells[column] = _over_seeds(column, scores)
    table = found.pop(OWN)
    for row, of_variants in found.items():
        first, *others = of_variants.values()
        if len(of_variants) == len(variants) and all(each == first for each in others):
            table[f"all: {row}" if row in variants else row] = first
        else:
            table |= {f"{variant}: {row}": cells for variant, cells in of_variants.items()}
    return table
