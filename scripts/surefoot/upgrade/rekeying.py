"""Gives the results and checkpoints of release 7a8df68 their present keys, where those differ.

If a key counted a setting that the step never read, its result is linked to the new key. If it
missed one that the step did read, the step runs again. Later steps are linked too, and run again
only if their inputs' digests have changed.
"""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from surefoot.artifacts import MANIFEST, Artifact
from surefoot.artifacts.resuming import inputs_suffix, resume_folder_of, stable_folder_name
from surefoot.artifacts.state import state_file_of
from surefoot.config.dotted import with_values
from surefoot.config.inputs.artifacts import FILES_OF, UNCAPTIONED_LIST
from surefoot.config.sections.text import USUAL_LENGTH
from surefoot.disk import atomic, digest_of, link_or_copy
from surefoot.graph.graph import Graph
from surefoot.graph.node import KEY_LENGTH, Node
from surefoot.graph.settings import Setting
from surefoot.graph.users_files import DATASET, Files
from surefoot.store.store import FILES, STORE, Store

RECORD = "upgrade"
MISREAD = {
    "corpus": "the earlier surefoot misread subtitles and abstracts, and missed held-out copies",
    "read_labels": "the earlier surefoot misread some tags, and misjudged answers without spaces",
    "import_mocap": "the earlier surefoot left out FBX files, and misread some clips and captions",
}
"""The steps that read users' files again under the same key, with the reason. No plan can tell
whether the release misread a file, but the new result's digest does."""
CORRECTIONS = {"tagged_pieces": "the earlier surefoot's taggers gave other tags in transformers"}
"""The settings that a step has only where the release's result is wrong, with the reason."""
CUT_TEXTS = f"the earlier surefoot cut its texts at {USUAL_LENGTH} tokens"


def is_of_earlier_release(origin: dict[str, Any]) -> bool:
    """Returns whether that release wrote this record of a study's last run."""
    return bool(origin) and "on_slurm" not in origin


@dataclass(frozen=True)
class _AsReleased(Files):
    released_key: str = ""

    @property
    def key(self) -> str:
        return self.released_key


def _released_key(files: Files, contents: dict[Path, str]) -> str:
    """The release knew a dataset's clips by their last names, and missed one of its lists."""
    if files.setting != DATASET:
        return files.key_of(contents)
    unlisted = files.path / UNCAPTIONED_LIST
    parts = sorted((path.name, each) for path, each in contents.items() if path != unlisted)
    return digest_of(parts)[:KEY_LENGTH]


def _data_files(checksums: dict[Any, str]) -> list[tuple[str, str]]:
    named = ((Path(path).name, each) for path, each in checksums.items())
    return sorted(pair for pair in named if pair[0] not in (MANIFEST, UNCAPTIONED_LIST))


class Rekeying:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.doubts: dict[str, str] = {}
        """By key, why a step whose result the release has stored is run again."""
        self._files_as_released = cache(self._with_released_key)

    @cached_property
    def _carried(self) -> set[str] | None:
        """Returns the addresses that were filled before, or None if the release never ran here."""
        if (record := self.store.read(RECORD)) is not None:
            return set(record["carried"])
        return set() if is_of_earlier_release(self.store.read("origin") or {}) else None

    @cached_property
    def _pins(self) -> dict[str, str | None]:
        """Returns the digest of the splits that each dataset inherited, by its key without them."""
        return dict((self.store.read("splits") or {}).get("datasets", {}))

    def _with_released_key(self, files: Files) -> Files:
        """The release counted a manifest's bytes, which its own study's upgrade may change."""
        key, noted = _released_key(files, files.checksums), self.store.root / FILES
        if files.contents != files.checksums and not (noted / f"{key}.json").exists():
            for path in sorted(noted.glob("*.json")):
                then = (self.store.read(f"{FILES}/{path.stem}") or {}).get("checksums", {})
                if path.stem != files.key and _data_files(then) == _data_files(files.checksums):
                    key = path.stem
        return _AsReleased(files.setting, files.locations, files.memory, key)

    def _with_pin(self, dataset: Node) -> Node:
        dataset = replace(dataset, inputs={**dataset.inputs, "splits": None})
        if not (pin := self._pins.get(dataset.key)):
            return dataset
        return replace(dataset, settings={**dataset.settings, "earlier_splits": pin})

    def inherited_draw(self, dataset: Node) -> str | None:
        """Returns the folder under `results` of this dataset as it was with an inherited draw."""
        earlier = self._with_pin(dataset)
        is_stored = earlier.key != dataset.key and self.store.has(earlier)
        return f"{STORE}/{earlier.address}" if is_stored else None

    def as_released(self, graph: Graph) -> dict[Node, Node]:
        """Returns each step as the release declared it."""
        then: dict[Node, Node] = {}

        def released(source: Any) -> Any:
            if isinstance(source, list):
                return list(map(released, source))
            if isinstance(source, Files) and source.setting in FILES_OF:
                return self._files_as_released(source)
            if not isinstance(source, Node):
                return source
            if source not in then:
                node = as_declared_earlier(source, graph.steps.get("pretrain"))
                inputs = {role: released(each) for role, each in node.inputs.items()}
                settings = {
                    name: each for name, each in node.settings.items() if name not in CORRECTIONS
                }
                if node.rule == "convert":
                    settings["train"] = graph.context.setting("xlnet.train")
                files, settings = released(list(node.files)), with_fp32_as_default(settings)
                node = replace(node, inputs=inputs, files=files, settings=settings)
                then[source] = self._with_pin(node) if node.rule == "build_dataset" else node
            return then[source]

        released(list(graph.steps.values()))
        return then

    def _results(self, then: dict[Node, Node]) -> Iterator[tuple[Node, Artifact]]:
        """Yields each step that lacks a result, with the one that it had under its earlier key."""
        for node, earlier in then.items():
            if node.key == earlier.key or node.shards or self.store.has(node):
                continue
            if node.address in (self._carried or ()) or not (found := self.store.find(earlier)):
                continue
            if (used := found.manifest.hardware) and used.precision:
                continue  # It is this release's result under `precision: auto`.
            if doubt := _doubt_about(node) or (CUT_TEXTS if cut_its_texts(node, found) else None):
                self.doubts[node.key] = doubt
            # An export holds a manifest with the earlier key, and takes seconds to make.
            elif not any(name.endswith(MANIFEST) for name in found.manifest.checksums):
                yield node, found

    def foresee(self, graphs: Iterable[Graph]) -> None:
        """Lets a plan count on what a run would carry over, and writes nothing."""
        for graph in graphs if self._carried is not None else ():
            for node, found in self._results(self.as_released(graph)):
                self.store.elsewhere[node.key] = found.folder

    def to_read_again(self, graphs: Iterable[Graph]) -> Iterator[Node]:
        """Yields the steps of `MISREAD`, or those that join their shards, that are unconfirmed."""
        for node in (node for graph in graphs for node in graph.steps.values() if not node.shards):
            readers = (node, *(each for each in node.reads if each.shards))
            if any(each.rule in MISREAD for each in readers):
                found = self.store.find(node)
                yield from [node] if found and found.is_of_earlier_release else []

    def carry_over(self, graphs: Iterable[Graph]) -> int:
        """Returns how many results it has linked to their new keys. `clean` lists the originals."""
        if (carried := self._carried) is None:
            return 0
        before = len(carried)
        for graph in graphs:
            then = self.as_released(graph)
            for node, found in self._results(then):
                self._link_result(node, found)
                carried.add(node.address)
            for node in (each for each in then if each.trainings and not _doubt_about(each)):
                self._link_checkpoints(node, then)
        self.store.write(RECORD, {"carried": sorted(carried)})
        return len(carried) - before

    def _link_result(self, node: Node, found: Artifact) -> None:
        made = found.manifest.model_copy(update={"provenance": node.provenance})
        with atomic(folder := self.store.root / node.address) as partial:
            shutil.copytree(found.folder, partial, symlinks=True, copy_function=link_or_copy)
            (partial / MANIFEST).unlink()
            made.write(partial)
            if (state := state_file_of(found.folder)).exists():
                shutil.copyfile(state, state_file_of(folder))

    def _link_checkpoints(self, node: Node, then: dict[Node, Node]) -> None:
        """Names checkpoints after their inputs, while those are still the release's own."""
        earlier = then[node]
        if _has_own_length(node):  # A checkpoint does not tell whether any text was cut.
            return
        inputs = [self.store.find(then[each]) or self.store.find(each) for each in node.sources]
        if not all(each and each.is_of_earlier_release for each in inputs):
            return
        suffix = inputs_suffix(each.digest for each in inputs if each)
        rule, names = self.store.root / node.rule, dict[Path, str]()
        if not self.store.has(node):
            for saved in resume_folder_of(rule / earlier.key).glob(f"*-{earlier.key}"):
                names[saved] = saved.name.replace(earlier.key, node.key)
        for name, key in earlier.provenance.stable_keys.items():
            for saved in rule.glob(f".*.resume/{stable_folder_name(name, key)}"):
                names[saved] = stable_folder_name(name, node.provenance.stable_keys[name])
        for saved, name in names.items():
            # A stable checkpoint stays with its own job, which `clean` may delete.
            owner = saved.parent.name.replace(earlier.key, node.key)
            if not (target := rule / owner / (name + suffix)).exists():
                with atomic(target) as partial:
                    shutil.copytree(saved, partial, copy_function=link_or_copy)


def _doubt_about(node: Node) -> str | None:
    """Says why a step must run again, if its earlier key missed something that it reads."""
    if node.rehearses:
        return None
    if corrected := CORRECTIONS.keys() & node.settings:
        return CORRECTIONS[min(corrected)]
    if node.rule == "build_dataset":
        return "the earlier surefoot let its split depend on the study's history"
    if any(_released_key(each, each.contents) != each.key for each in node.users_files):
        return "the earlier surefoot missed some changes to a brought dataset"
    return None


def as_declared_earlier(node: Node, pretrain: Node | None) -> Node:
    """Returns a fine-tuning as earlier releases declared it.

    They cut all texts at one length, and gave a baseline the pretrained model, to read its shape.
    """
    settings, inputs = dict(node.settings), dict(node.inputs)
    if _has_own_length(node):
        training = settings["finetune"]
        settings["finetune"] = replace(training, value=training.value | {"max_len": USUAL_LENGTH})
    if settings.pop("shape", None):
        inputs["model"] = pretrain
    return replace(node, settings=settings, inputs=inputs) if "finetune" in settings else node


def with_fp32_as_default(settings: Mapping[str, Any]) -> dict[str, Any]:
    """In earlier releases, `precision: fp32` had the key that `auto` has now."""

    def usual(name: str, value: Any) -> Any:
        return "auto" if name.endswith("precision") and value == "fp32" else value

    return {
        name: replace(each, value=with_values(each.value, usual))
        if isinstance(each, Setting)
        else each
        for name, each in settings.items()
    }


def _has_own_length(node: Node) -> bool:
    return node.flat_settings.get("xlnet.finetune.max_len", USUAL_LENGTH) is None


def cut_its_texts(node: Node, earlier: Artifact) -> bool:
    """Returns whether an earlier release's fine-tuning cut texts that this one would keep whole."""
    return _has_own_length(node) and bool(earlier.facts.get("truncated_share"))
