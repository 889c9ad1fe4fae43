"""Decides which stored results are current, and why each of the others needs a job."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from surefoot.artifacts import Artifact
from surefoot.graph import Node
from surefoot.store.mending import Damage, Inspector
from surefoot.store.store import Store


@dataclass(frozen=True)
class Need:
    """Why a step needs a job."""

    kind: Literal["missing", "forced", "damaged", "lost", "stale", "unconfirmed", "follows"]
    """What is `damaged` is cheap to make again, and what is `lost` would need a training. A step
    that `follows` has a sound result, which holds if its inputs come out as before."""
    cause: str = ""

    @property
    def overrules_the_store(self) -> bool:
        """Returns whether the job must compute, even though the stored manifest looks current."""
        return self.kind in ("forced", "damaged", "unconfirmed")


class Currency:
    """Judges each step once, so that a run's DAG stays as it was planned."""

    def __init__(
        self,
        store: Store,
        is_forced: Callable[[Node], bool] = lambda node: False,
        mend: Callable[[Damage], None] = lambda damage: None,
        misread: Callable[[], Mapping[str, str]] = dict,
    ) -> None:
        """`mend` is called for each artifact that sound copies can restore.

        `misread` gives the rules whose results of earlier releases are in doubt, with the reasons.
        """
        self._misread = misread
        self.store, self._is_forced, self._mend = store, is_forced, mend
        self._inspector, self._needs = Inspector(store), dict[str, Need | None]()
        self._found: dict[str, list[Artifact]] = {}

    def need_of(self, node: Node) -> Need | None:
        """Returns None if the step's result is current."""
        if node.key not in self._needs:
            self._needs[node.key] = self._judge(node)
        return self._needs[node.key]

    def artifacts(self, node: Node) -> list[Artifact]:
        """Returns the sound result of each of the step's jobs, current or not, or else none."""
        self.need_of(node)
        return self._found.get(node.key, [])

    def _forces(self, node: Node) -> bool:
        # Shards have no digest of their own that their reader could compare.
        return self._is_forced(node) or any(
            each.shards and self._forces(each) for each in node.reads
        )

    def _open(self, node: Node) -> Need | None:
        """Finds the artifact of each of the step's jobs, or says why one cannot be used."""
        found = []
        for folder in self.store.folders(node):
            damage = None if node.key in self.store.elsewhere else self._inspector.damage_of(folder)
            if damage and not damage.can_be_mended:
                if node.trainings:
                    return Need("lost", damage.way_out)
                return Need("damaged", damage.cause)
            if damage:
                self._mend(damage)
            if not (artifact := Artifact.readable(folder) or (damage and damage.described_by)):
                return Need("missing")
            found.append(artifact)
        self._found[node.key] = found
        return None

    def _judge(self, node: Node) -> Need | None:
        sources = {each.address: each for each in node.sources}
        awaited = [each for each in sources.values() if self.need_of(each)]
        need = self._open(node)
        if self._forces(node):
            return Need("forced")
        if need:
            return need

        def settled(address: str) -> Artifact | None:
            source = sources.get(address)
            return self.artifacts(source)[0] if source and source not in awaited else None

        def stored(address: str) -> Artifact | None:
            source = sources.get(address)
            follows = source and self.need_of(source) == Need("follows")
            return self.artifacts(source)[0] if source and follows else settled(address)

        for artifact in self._found[node.key]:
            if changed := artifact.changed_inputs(stored):
                names = ", ".join(sources[address].name for address in changed)
                return Need("stale", f"it rests on an earlier result of {names}")
            if not artifact.is_of_earlier_release:
                continue
            misread = self._misread()
            if cause := misread.get(node.rule):
                return Need("unconfirmed", cause)
            # Earlier releases did not note what a step read through another's shards.
            unnoted = (settled(each.address) for each in node.sources if each not in node.reads)
            if any(each.shards and each.rule in misread for each in node.reads) or not all(
                each and each.is_of_earlier_release for each in unnoted
            ):
                return Need("unconfirmed")
        return Need("follows") if awaited else None
