"""The one call by which a plan deals with what earlier releases left."""

from collections.abc import Callable, Iterator, Sequence

from surefoot.config.sections.study import Study
from surefoot.errors import UserError
from surefoot.graph import Node
from surefoot.graph.graph import Graph
from surefoot.store.store import Store
from surefoot.upgrade.rekeying import Rekeying
from surefoot.upgrade.unkeyed import UnkeyedResults


class Upgrade:
    def __init__(self, store: Store) -> None:
        self.store, self.unkeyed, self.rekeying = store, UnkeyedResults(store), Rekeying(store)

    def inherited_draw(self, dataset: Node) -> str | None:
        return self.rekeying.inherited_draw(dataset) or self.unkeyed.inherited_draw(dataset)

    def take_over(
        self,
        graphs: Sequence[Graph],
        graph_of: Callable[[Study], Graph],
        run_now: Callable[[Node], None] | None,
    ) -> Iterator[str]:
        """Yields what the user should know, such as each result that is passed over.

        `run_now` runs a step before the DAG is built. Without it nothing is written, and the store
        only learns where a run would find each result.
        """
        nodes = [node for graph in graphs for node in graph.steps.values()]
        for folder, outline in self.unkeyed.outlines.items():
            try:
                for node in graph_of(Study(**outline.settings)).steps.values():
                    _ = node.key  # Working it out reads the users' files, which may be gone.
                    nodes.append(node)
            except (UserError, FileNotFoundError) as error:
                yield (
                    f"Some results that the earlier surefoot left in {folder} are passed over, and "
                    f"stay where they are. The config that made them no longer works: {error}"
                )
        if not run_now:
            self.rekeying.foresee(graphs)
            if repeated := [*self.unkeyed.foresee(nodes), *self.rekeying.to_read_again(graphs)]:
                names = ", ".join(dict.fromkeys(node.name for node in repeated))
                yield (
                    f"A run first reads your files again ({names}). This plan holds if they read "
                    "as before; CHANGELOG.md says where they do not."
                )
            return
        if carried := self.rekeying.carry_over(graphs):
            yield f"Gave {carried} earlier result(s) their new keys."
        if taken := self.unkeyed.migrate(nodes, run_now):
            yield f"Took {taken} earlier result(s) into {self.store.root}."
