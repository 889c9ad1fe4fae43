"""Builds a run's graph from what the modules of `surefoot.steps` declare."""

import importlib
import pkgutil
from collections import Counter
from collections.abc import Mapping
from functools import cache
from types import ModuleType

import surefoot.steps
from surefoot.graph import Context
from surefoot.graph.declaring import TARGETS, Declaration
from surefoot.graph.graph import Graph
from surefoot.graph.node import Node, with_ancestors
from surefoot.steps import rehearse, report


def step_modules() -> list[ModuleType]:
    found = pkgutil.walk_packages(surefoot.steps.__path__, "surefoot.steps.")
    return [importlib.import_module(each.name) for each in found if "__main__" not in each.name]


@cache
def _last_steps() -> list[Declaration[Node | None]]:
    members = (each for module in step_modules() for each in vars(module).values())
    return list({each: 0 for each in members if isinstance(each, Declaration) and each.target})


def graph_of(context: Context, run: str = "", images: Mapping[str, str | None] = {}) -> Graph:
    context.declared.clear()  # A hub model may have been pinned since the last graph was built.
    targets = {
        target: [
            node
            for last in _last_steps()
            if last.target == target and (node := last(context.of_branch(branch)))
        ]
        for branch in context.study.branches
        for target in TARGETS[branch]
    }
    steps = with_ancestors([node for nodes in targets.values() for node in nodes])
    if twice := [name for name, count in Counter(s.name for s in steps).items() if count > 1]:
        raise ValueError(f"several steps are named {twice[0]}: does its `node` lack `@cached`?")
    for branch in context.study.branches:
        rehearse.node(branch, steps)
    ordered = with_ancestors([each for step in steps for each in (step.rehearsal, step) if each])
    named = {step.name: step for step in ordered}
    return Graph(context, run, named, targets, report.node(context, run, steps, images), images)
