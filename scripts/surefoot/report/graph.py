"""The picture of a run's DAG, in igraph's layered layout."""

import igraph
import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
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


def _draw(axes: Axes, graph: igraph.Graph, left: float, pending: set[str]) -> np.ndarray:
    """Draws a connected graph from the column `left` on, and returns all its points."""
    layout = graph.layout_sugiyama()
    routes = [
        np.array([layout[edge.source], *bends, layout[edge.target]])
        for edge, bends in zip(graph.es, layout.edge_routing, strict=True)
    ]
    points = np.vstack([layout.coords, *routes])
    shift = np.array([left - points[:, 0].min(), 0])
    for route in routes:
        axes.plot(*(route + shift).T, color=LINE, clip_on=False)
    for name, (x, y) in zip(graph.vs["name"], layout.coords + shift, strict=True):
        style = {"fc": "white", "ls": "--"} if name in pending else {"fc": FILL}
        box = {"boxstyle": "round", "ec": LINE, **style}
        axes.text(x, y, name, ha="center", va="center", size=8, bbox=box)
    return np.asarray(points + shift)


def dag_picture(results: Results) -> str:
    pending, (columns, layers) = set(map(_merged, results.pending)), (0, 0)
    with mpl.rc_context(STYLE):
        axes = (figure := Figure()).add_axes((0, 0, 1, 1))
        # On a graph of several parts, igraph 1.0's layout reads beyond its arrays, and can crash.
        for part in dag_of(results).decompose("weak"):
            columns, depth = _draw(axes, part, columns, pending).max(0) + 1
            layers = max(layers, depth)
        figure.set_size_inches(columns * COLUMN_INCHES, layers * LAYER_INCHES)
        axes.set(xlim=(-0.5, columns - 0.5), ylim=(layers - 0.5, -0.5))
        axes.set_axis_off()
        return as_svg(figure)
