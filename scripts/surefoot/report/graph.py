"""The picture of a run's DAG, which Graphviz lays out."""

import pygraphviz

from surefoot.report.curves import as_address
from surefoot.report.results import Results


def _merged(name: str) -> str:
    return "finetune" if name.startswith("finetune_") else name


def dag_of(results: Results) -> pygraphviz.AGraph:
    """Returns the steps with their edges, less those that a longer path implies."""
    graph = pygraphviz.AGraph(directed=True, strict=True, ranksep=0.2, nodesep=0.15)
    graph.node_attr.update(shape="box", fontname="Helvetica", fontsize=11, height=0.28)
    graph.node_attr.update(color="#98a2ad", fillcolor="#e6f0fa", margin="0.12,0.03")
    graph.edge_attr.update(color="#98a2ad", arrowsize=0.5)
    pending = set(map(_merged, results.pending))
    for name, step in results.outline.steps.items():
        node = _merged(name)
        graph.add_node(node, style="rounded,dashed" if node in pending else "rounded,filled")
        for earlier in sorted({*map(_merged, step.reads + step.waits_for)} - {node}):
            graph.add_edge(earlier, node)
    graph.tred()
    return graph


def dag_picture(results: Results) -> str:
    return as_address(dag_of(results).draw(format="svg", prog="dot"))
