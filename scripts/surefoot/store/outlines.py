"""Describes a run's graph as its outline."""

import os
from pathlib import Path

from surefoot.artifacts import MANIFEST
from surefoot.artifacts.outline import Outline, Step
from surefoot.graph import Node
from surefoot.graph.graph import Graph
from surefoot.release import edited_code
from surefoot.store.store import Store


def outline_of(graph: Graph, store: Store) -> Outline:
    def relative(path: Path) -> str:
        return os.path.relpath(path, store.results / graph.folder)

    def step(node: Node) -> Step:
        folder = store.root / f"{node.address}-*" if node.shards else store.folders(node)[0]
        return Step(
            artifact=relative(folder),
            recipe=node.config,
            provenance=node.provenance,
            public=dict(node.public),
            trains=bool(node.trainings),
            image=graph.images.get(node.runtime),
            reads=[each.name for each in node.reads],
            waits_for=[node.rehearsal.name] if node.rehearsal else [],
        )

    steps = {name: step(node) for name, node in graph.steps.items()}
    reported = {
        name: steps[name].artifact
        for name, node in graph.steps.items()
        if not (node.shards or node.rehearses)
    }
    if (vae := graph.context.files("motion.vae.path")) and vae.path.name == MANIFEST:
        reported["vae"] = relative(vae.path.parent)
    return Outline(
        run=graph.run,
        settings=graph.context.config,
        steps=steps,
        reported=reported,
        report=relative(store.folders(graph.report)[0]),
        edited_code=edited_code(),
        credits=graph.context.credits(),
    )
