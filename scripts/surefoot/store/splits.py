"""Pins the splits that a new dataset takes over from the study's earlier ones.

A take draws its split by its id alone. But a short split borrows takes, a second export joins its
original, and release 0.1.0 drew otherwise. The earlier draw is therefore an input of the next
dataset, and its digest counts in that dataset's key.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from surefoot.artifacts.drawn_splits import EARLIER_SPLITS, PINNED, splits_of, write_splits
from surefoot.artifacts.files import atomic, digest_of
from surefoot.artifacts.manifest import Artifact
from surefoot.graph.node import KEY_LENGTH, Node
from surefoot.store.store import Store

OF_THE_DRAW = ("seed", "val_share", "test_share")


class _Draw(NamedTuple):
    is_own: bool
    earlier: str | None
    """The name of the splits that it took over."""
    splits: dict[str, str]


def _name_of(splits: dict[str, str]) -> str:
    return digest_of(splits)[:KEY_LENGTH]


def _latest(draws: list[_Draw]) -> dict[str, str]:
    """Goes by content, as copies lose their dates: a draw holds every take of those before it."""
    replaced = {draw.earlier for draw in draws if draw.earlier != _name_of(draw.splits)}

    def lateness(draw: _Draw) -> tuple[bool, bool, int, bool, str]:
        name = _name_of(draw.splits)
        return draw.is_own, bool(draw.earlier), len(draw.splits), name not in replaced, name

    return max(draws, key=lateness).splits if draws else {}


class SplitPins:
    def __init__(self, store: Store, outside: Callable[[], Iterable[Artifact]] = list) -> None:
        """`outside` gives the study's artifacts that lie outside the store."""
        self.store, self.outside = store, outside
        self.unsaved: dict[str, dict[str, str]] = {}

    @cached_property
    def pins(self) -> dict[str, str | None]:
        """Returns the digest of each dataset's earlier splits, by its key without them."""
        return dict((self.store.read("splits") or {}).get("datasets", {}))

    def _choose(self, node: Node) -> str | None:
        now, alike = node.recipe.settings["dataset"], []
        for artifact in (*self.store.artifacts(node.rule), *self.outside()):
            if (made := artifact.manifest).kind != "dataset" or "dataset" not in made.settings:
                continue  # HumanML3D has no such settings, and draws no splits.
            then, digest = made.settings["dataset"], made.settings.get(EARLIER_SPLITS)
            pinned = replace(node, settings={**node.settings, EARLIER_SPLITS: digest})
            if made.provenance and made.provenance.key == (pinned if digest else node).key:
                return str(digest) if digest else None
            if all(then[key] == now[key] for key in OF_THE_DRAW):
                # Each variant of a released study has drawn by itself, and goes on from its own.
                is_own = not made.provenance and _likeness(then) == _likeness(now)
                alike.append(_Draw(is_own, digest, splits_of(artifact)))
        if not (splits := _latest(alike)):
            return None
        self.unsaved[name := _name_of(splits)] = splits
        return name

    def earlier_splits(self, node: Node) -> str | None:
        """Returns the digest of the splits that this dataset must keep, if there are any."""
        if node.key not in self.pins:
            self.pins[node.key] = self._choose(node)
        return self.pins[node.key]

    def save(self) -> None:
        """A plan only looks; a run saves what its plan chose, before its first job."""
        for name, splits in self.unsaved.items():
            with atomic(self.store.results / PINNED / f"{name}.json") as partial:
                write_splits(partial, splits)
        if self.pins:
            self.store.write("splits", {"datasets": self.pins})


def _likeness(settings: dict[str, Any]) -> object:
    sources = [(source["path"], source["captions"]) for source in settings["sources"]]
    return sources, settings["min_frames"]
