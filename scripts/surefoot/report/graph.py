"""Where each step of the DAG stands in its picture, which reads from top to bottom."""

from collections import defaultdict
from graphlib import TopologicalSorter
from statistics import fmean
from typing import NamedTuple

from surefoot.report.results import Results

COLUMN, LANE, ROW = 140, 12, 44  # pixels
Place = tuple[str, int]
"""A step and a row: its own, or a lower one that its edges cross on a lane between the boxes."""


class Node(NamedTuple):
    x: float
    y: float
    name: str | None
    """None for a lane."""
    is_done: bool
    after: list[Place]


def _merged(name: str) -> str:
    return "finetune" if name.startswith("finetune_") else name


def _direct_needs(results: Results) -> dict[str, set[str]]:
    """Earlier steps first. An edge that a longer path implies is left out."""
    needs: dict[str, set[str]] = defaultdict(set)
    for name, step in results.outline.steps.items():
        needs[_merged(name)] |= {*map(_merged, step.reads + step.waits_for)} - {_merged(name)}
    above, direct = dict[str, set[str]](), {}
    for name in TopologicalSorter({k: sorted(v) for k, v in needs.items()}).static_order():
        implied = set[str]().union(*(above[each] for each in needs[name]))
        above[name], direct[name] = needs[name] | implied, needs[name] - implied
    return direct


def layout(results: Results) -> dict[Place, Node]:
    depth: dict[str, int] = {}
    rows: dict[int, dict[str, list[Place]]] = defaultdict(dict)
    for name, needs in _direct_needs(results).items():
        depth[name] = level = max((depth[each] + 1 for each in needs), default=0)
        rows[level][name] = [(each, level - 1) for each in sorted(needs)]
        for each in sorted(needs):
            for crossed in range(depth[each] + 1, level):
                rows[crossed][each] = [(each, crossed - 1)]
    nodes, pending = dict[Place, Node](), set(map(_merged, results.pending))
    for level, row in sorted(rows.items()):
        wanted = {
            name: fmean([nodes[each].x for each in after] or [2 * COLUMN * number])
            for number, (name, after) in enumerate(row.items())
        }
        free_from = 0.0
        for name in sorted(row, key=lambda name: (wanted[name], depth[name] != level)):
            is_box = depth[name] == level
            half = (COLUMN if is_box else LANE) / 2
            x, y = max(free_from + half, wanted[name]), ROW * (level + 0.5)
            nodes[name, level] = Node(
                x, y, name if is_box else None, name not in pending, row[name]
            )
            free_from = x + half
    return nodes
