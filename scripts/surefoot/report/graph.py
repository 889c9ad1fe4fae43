"""The picture of a run's DAG, in igraph's layered layout."""

import igraph
import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from surefoot.report.curves import STYLE, as_svg
from surefoot.report.results import Results

COLUMN_INCHES, LAYER_INCHES = 1.35, 0.36
LINE, FILL = "#98a2ad", "#e6f0fa"


def _merged(name: str) -> str:
    return "finetune" if name.startswith("finetune_") else name


def dag_of(results: Results) -> igraph.Graph:
    """Returns the steps with their edges, less those that a longer path implies."""
    earlier: dict[str, set[str]] = {}
    for name, step in results.outline.steps.items():
        earlier.setdefault(_merged(name), set()).update(map(_merged, step.reads + step.waits_for))
    graph = igraph.Graph.ListDict(
        {name: sorted(each - {name}) for name, each in earlier.items()}, directed=True
    )
    graph.reverse_edges()

    def is_implied(edge: igraph.Edge) -> bool:
        later = set(graph.subcomponent(edge.source, "out")) - {edge.source}
        return not later.isdisjoint(graph.predecessors(edge.target))

    graph.delete_edges(graph.es.select(is_implied))
    return graph


def dag_in_words(results: Results) -> dict[str, list[str]]:
    """Returns each step with those that it follows, for a screen too narrow for the picture."""
    graph = dag_of(results)
    in_order = graph.vs[graph.topological_sorting()]
    return {step["name"]: [each["name"] for each in step.predecessors()] for step in in_order}


def dag_picture(results: Results) -> str:
    graph, pending = dag_of(results), set(map(_merged, results.pending))
    layout = graph.layout_sugiyama()
    places = np.array(layout.coords)
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(np.ptp(places, axis=0) + 1) * (COLUMN_INCHES, LAYER_INCHES))
        axes = figure.add_axes((0, 0, 1, 1))
        for edge, bends in zip(graph.es, layout.edge_routing, strict=True):
            points = np.array([places[edge.source], *bends, places[edge.target]])
            axes.plot(*points.T, color=LINE, clip_on=False)
        for name, (x, y) in zip(graph.vs["name"], places, strict=True):
            style = {"fc": "white", "ls": "--"} if name in pending else {"fc": FILL}
            box = {"boxstyle": "round", "ec": LINE, **style}
            axes.text(x, y, name, ha="center", va="center", size=8, bbox=box)
        (left, top), (right, bottom) = places.min(0) - 0.5, places.max(0) + 0.5
        axes.set(xlim=(left, right), ylim=(bottom, top))
        axes.set_axis_off()
        return as_svg(figure)
