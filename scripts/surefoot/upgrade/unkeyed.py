"""Takes results that have no key into the store: above all those of release 0.1.0.

That release knew a result by its place. Its manifests hold the settings, and the digests of the
inputs, so a result gets a step's key where both are that step's.
"""

import shutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from surefoot.artifacts import MANIFEST, Artifact
from surefoot.artifacts.manifest import StepConfig
from surefoot.artifacts.outline import OUTLINE, Outline
from surefoot.artifacts.resuming import inputs_suffix, resume_folder_of
from surefoot.config.inputs.artifacts import GPT2_FILES
from surefoot.config.inputs.checkpoints import XlnetFiles
from surefoot.disk import (
    atomic,
    checksum,
    digest_of,
    is_locked,
    link_or_copy,
    write_json,
)
from surefoot.errors import UserError
from surefoot.graph.node import Node, with_ancestors
from surefoot.graph.settings import Setting, counted, flattened
from surefoot.graph.users_files import SPLITS, Files
from surefoot.store.public import shown_at
from surefoot.store.soundness import LINKED
from surefoot.store.store import STORE, UNKEYED, Store
from surefoot.upgrade.rekeying import as_declared_earlier, cut_its_texts, with_fp32_as_default

PLACES = [
    f"{start}{part}/[!.]*"
    for start in ("", f"{STORE}/*-*/")
    for part in ("xlnet", "motion", "work")
] + [f"{STORE}/{UNKEYED}/[!.]*", "runs/*/*/[!.]*"]
JOBS_LOCKS = (
    ".report.html.lock runs/*/.report.html.lock xlnet/.*.lock motion/.*.lock work/.?*.lock "
    "store/*-*/*/.*.lock"
).split()
RULES_OF = {
    "classifier": ["finetune"],
    "converted": ["read_checkpoint"],
    "corpus": ["corpus", "caption_corpus"],
    "dataset": ["build_dataset"],
    "demo_mocap": ["demo_mocap"],
    "demo_text": ["demo_text"],
    "download": ["download"],
    "evaluator": ["train_evaluator", "bring_evaluator"],
    "evaluator_check": ["verify_evaluator"],
    "filled_in": ["fill_in"],
    "labelled": ["read_labels"],
    "latents": ["latents"],
    "motion_model": ["stage1", "stage2_align", "stage2_instruct", "stage3", "bring_model"],
    "record_index": ["verify_records"],
    "records": ["gather_records"],
    "samples": ["verify_dataset"],
    "tags": ["tag_captions"],
    "text_model": ["train_text_model"],
    "tokenizer": ["make_tokenizer", "caption_tokenizer"],
    "vae": ["train_vae", "bring_vae"],
    "word_vectors": ["word_vectors"],
    "xlnet": ["pretrain", "convert"],
}
"""The rules that can have made each kind of the release's artifacts. Its manifests name none."""
UNRECORDED = ("records", "gpt2")
"""The inputs that those manifests may not list. Another input, or a setting, vouches for them."""
COPY_SECONDS = 60
"""A manifest whose status changed this long after its content is a copy of the original."""


def unknown_commit(download: Artifact) -> str:
    """Stands in for a download's commit by its content, as the release recorded no commit."""
    return f"content-{download.digest[:16]}"


def _has_config(node: Node, then: StepConfig, more: Mapping[str, Any]) -> bool:
    settings = {**then.settings, **more}
    if (then.step_version, then.seed) != (node.version, node.seed):
        return False
    if node.settings.keys() - settings.keys():
        return False
    if node.rule == "convert":  # The release noted settings of a training that never runs.
        settings["train"] = {name: settings["train"][name] for name in node.settings["train"].value}
    named = {
        name: Setting(source.name, settings[name])
        if isinstance(source, Setting)
        else settings[name]
        for name, source in node.settings.items()
    }
    theirs, ours = (counted(flattened(with_fp32_as_default(s))) for s in (named, node.settings))
    return theirs == ours


def _with_values(then: Any, now: Any) -> Any:
    """Returns the settings that the release knew, with their present values."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {name: _with_values(value, now.get(name, value)) for name, value in then.items()}
    return then if (then, now) == ("fp32", "auto") else now  # Both are the default precision.


def _draw(dataset: dict[str, Any]) -> object:
    return [dataset[key] for key in ("seed", "val_share", "test_share")]


def _sources(dataset: dict[str, Any]) -> object:
    return [(each["path"], each["captions"]) for each in dataset["sources"]], dataset["min_frames"]


def _as_released(node: Node, nodes: Sequence[Node]) -> Iterator[Node]:
    """Yields the step as the release declared it: a baseline, with each model that it may read."""
    if "shape" not in node.settings:
        yield as_declared_earlier(node, None)
        return
    yield from (as_declared_earlier(node, each) for each in nodes if each.name == "pretrain")


def files_read_by(node: Node) -> list[Files]:
    """Returns the users' files that a step reads, itself or through its shards."""
    shards = (each for each in node.reads if each.shards)
    read = (files for each in (node, *shards) for files in each.users_files)
    return [files for files in read if files.setting != SPLITS]


def only_reads_data(node: Node) -> bool:
    """Returns whether a step reads the users' files, or prepares the motion samples."""
    of_samples = ("build_dataset", "tag_captions", "verify_dataset")
    return bool(files_read_by(node)) or node.rule in of_samples


def _files_are_as_then(node: Node, artifact: Artifact) -> bool:
    """The release noted the files' names and sizes, and went by their dates."""
    found = [(str(path), path.stat()) for files in files_read_by(node) for path in files.paths]
    made = (artifact.folder / MANIFEST).stat()
    is_copy = made.st_ctime - made.st_mtime > COPY_SECONDS
    listing = digest_of([(name, each.st_size) for name, each in found])
    return listing == artifact.manifest.settings["files"] and all(
        max(each.st_mtime, 0 if is_copy else each.st_ctime) <= made.st_mtime for _, each in found
    )


def _is_whole(artifact: Artifact) -> bool:
    try:
        artifact.check_files()
    except UserError:
        print(
            f"{artifact.folder} has changed since it was written, and is not used.", file=sys.stderr
        )
        return False
    return True


class UnkeyedResults:
    def __init__(self, store: Store) -> None:
        self.store, self.results = store, store.results

    @cached_property
    def artifacts(self) -> list[Artifact]:
        folders = (path for place in PLACES for path in sorted(self.results.glob(place)))
        found = (shown_at(path) for path in folders if not path.is_symlink())
        return [each for each in found if each and not each.manifest.provenance]

    def inherited_draw(self, dataset: Node) -> str | None:
        """Returns the folder under `results` of the dataset that the release made in its place."""
        now, alike = dataset.config.settings["dataset"], []
        for artifact in self.artifacts if self.outlines else ():
            then = artifact.manifest.settings.get("dataset")
            if artifact.manifest.kind == "dataset" and then and _draw(then) == _draw(now):
                alike.append((_sources(then) == _sources(now), artifact.folder))
        return str(max(alike)[1].relative_to(self.results)) if alike else None

    @cached_property
    def outlines(self) -> dict[Path, Outline]:
        """Returns the release's outlines by folder. The first run of this version replaces them."""
        if self.store.read("origin") is not None:
            return {}
        paths = [*self.results.glob(OUTLINE), *self.results.glob(f"runs/*/{OUTLINE}")]
        found = {path.parent: Outline.of(path.parent) for path in paths}
        return {folder: each for folder, each in found.items() if each.format_version == 1}

    @cached_property
    def commits(self) -> dict[str, str]:
        """Pins the hub models that the release has fetched."""
        return {
            f"{made.settings['hub']}@{made.settings['revision']}": unknown_commit(artifact)
            for artifact in (self.artifacts if self.outlines else [])
            if (made := artifact.manifest).kind == "download" and not made.provenance
        }

    def _digests(self, source: Node | Files) -> set[str]:
        """Returns all that a manifest of the release could have noted of an input."""
        if isinstance(source, Node):
            found = self.store.find(source)
            return {found.digest, *found.manifest.checksums.values()} if found else set()
        ours = shown_at(source.path.parent)
        return {*source.checksums.values(), *([ours.digest] if ours else [])}

    def _is_result_of(self, node: Node, artifact: Artifact) -> bool:
        made = artifact.manifest
        pinned = {"commit": unknown_commit(artifact)} if made.kind == "download" else {}
        if node.rule not in RULES_OF.get(made.kind, ()) or not _has_config(node, made, pinned):
            return False
        noted = set(made.inputs.values())
        inputs = {r: each for r, each in node.edges() if isinstance(each, Files) or not each.shards}
        known = {role: self._digests(each) for role, each in inputs.items()}
        if (
            isinstance(made.settings.get("files"), str)
            and files_read_by(node)
            and not node.trainings
        ):
            known = {role: known[role] for role in inputs if isinstance(inputs[role], Node)}
            if not (self.outlines and _files_are_as_then(node, artifact)):
                return False
        elif made.kind == "dataset":
            return bool(made.settings["files"] == digest_of([]))  # It is the demo's.
        elif noted - set[str]().union(*known.values()):
            return False
        return all(noted & each for role, each in known.items() if role not in UNRECORDED)

    def find(self, nodes: Sequence[Node]) -> Iterator[tuple[Node, Artifact | None]]:
        """Yields each step that the store lacks, inputs first, with its result if there is one."""
        for node in with_ancestors(nodes) if self.artifacts else []:
            if not (node.shards or node.rehearses or self.store.has(node)):
                pairs = product(_as_released(node, nodes), self.artifacts)
                fitting = (each for then, each in pairs if self._is_result_of(then, each))
                yield node, next((a for a in fitting if not cut_its_texts(node, a)), None)

    def _read_by_an_earlier_version(self, node: Node) -> Artifact | None:
        if node.devices or not only_reads_data(node):
            return None
        pairs = product((replace(node, version=v) for v in range(1, node.version)), self.artifacts)
        return next(
            (artifact for then, artifact in pairs if self._is_result_of(then, artifact)), None
        )

    def foresee(self, nodes: Sequence[Node]) -> list[Node]:
        """Lets a plan count on what a run would migrate, and writes nothing.

        Returns the steps that a run would repeat first. The plan expects their earlier results.
        """
        repeated = []
        for node, artifact in self.find(nodes):
            if not artifact and (artifact := self._read_by_an_earlier_version(node)):
                repeated.append(node)
            if artifact:
                self.store.elsewhere[node.key] = artifact.folder
        return repeated

    def migrate(self, nodes: Sequence[Node], reread: Callable[[Node], None]) -> int:
        """Returns how many results it took. `reread` runs a step here and now, if that is cheap.

        Where the dates of the users' files prove nothing, their content can: if reading them again
        gives the same artifact, all that was made from it still holds.
        """
        taken = 0
        if self.outlines:
            self._tidy_public_paths()
        for node, artifact in self.find(nodes):
            if artifact and _is_whole(artifact):
                self._take(node, artifact)
                taken += 1
            elif self.outlines and node.trainings:
                for then in _as_released(node, nodes):
                    self._take_checkpoints(node, then)
            elif self.outlines and not node.devices and self._may_spare_a_training(node, nodes):
                reread(node)
                self._keep_count_of_flaws(node)
        return taken

    def _keep_count_of_flaws(self, node: Node) -> None:
        """The release counted doubts about statistics as flaws, and so in the samples' digest."""
        if node.rule != "verify_dataset" or not (found := self.store.find(node)):
            return
        for earlier in self.artifacts:
            if earlier.manifest.checksums == found.manifest.checksums:
                found.facts["flaws"] = earlier.facts["flaws"]
                with atomic(found.folder / MANIFEST) as partial:
                    write_json(partial, found.manifest.model_dump(mode="json"))

    def _tidy_public_paths(self) -> None:
        for link in filter(Path.is_symlink, self.results.glob("runs/*/*/*")):
            _replace_link(link)
        for pattern in JOBS_LOCKS:
            for lock in self.results.glob(pattern):
                if is_locked(lock):
                    raise UserError(
                        f"A job of the earlier surefoot still holds {lock}. Wait for it, or end it."
                    )
                if not lock.stat().st_size:
                    lock.unlink()

    def _may_spare_a_training(self, node: Node, nodes: Sequence[Node]) -> bool:
        configs: list[StepConfig] = [each.manifest for each in self.artifacts]
        configs += (step.config for each in self.outlines.values() for step in each.steps.values())
        trainers = (each for each in nodes if each.trainings and node in with_ancestors([each]))
        return any(_has_config(each, then, {}) for each in trainers for then in configs)

    def _take(self, node: Node, artifact: Artifact) -> None:
        made = artifact.manifest.model_copy(update={"provenance": node.provenance}, deep=True)
        with atomic(self.store.folders(node)[0]) as folder:
            # A public file is copied, so that no edit reaches the store.
            copy = link_or_copy if artifact.folder.parent.name == "work" else shutil.copyfile
            folder.mkdir()
            for name in made.checksums:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (link_or_copy if name.endswith(LINKED) else copy)(
                    artifact.folder / name, folder / name
                )
            made.write(folder)

    def _inputs_as_noted(self, node: Node) -> dict[str, str] | None:
        """Returns what the release's trainer noted of its inputs to name its checkpoints."""
        noted = {}
        for role, source in node.edges():
            if isinstance(source, Node) and not self.store.has(source):
                return None
            path = Path(str(self.store.path_of(source)))
            found = shown_at(path.parent)
            if role == "start" and node.runtime == "xlnet":
                start = path.parent if isinstance(source, Node) else path
                noted[role] = checksum(XlnetFiles.under(start).weights)
            elif node.name == "text_model" and path.with_name(GPT2_FILES[-1]).exists():
                noted |= {name: checksum(path.with_name(name)) for name in GPT2_FILES}
            elif found and role != "records":
                noted[found.manifest.kind] = found.digest
        return noted

    def _take_checkpoints(self, node: Node, released: Node) -> None:
        inputs, digests = self._inputs_as_noted(released), self.store.input_digests(node)
        resume = resume_folder_of(self.store.folders(node)[0])
        for step in (each.steps.get(node.name) for each in self.outlines.values()):
            if not step or inputs is None or digests is None:
                continue
            then = StepConfig(
                **_with_values(step.config.model_dump(), released.config.model_dump())
            )
            key = digest_of([then.model_dump(), inputs])[:16]
            suffix = inputs_suffix(digests.values())
            for name in node.trainings if _has_config(released, then, {}) else ():
                for start in ("", f"{STORE}/*-*/"):
                    for saved in list(self.results.glob(f"{start}*/.*.resume/{name}-{key}")):
                        resume.mkdir(parents=True, exist_ok=True)
                        shutil.move(saved, resume / f"{name}-{node.key}{suffix}")


def _replace_link(link: Path) -> None:
    """A variant's public paths were links, through which a new result would reach another's."""
    target, copy = link.resolve(), link.with_name(f".{link.name}.copy")
    if target.is_dir():
        shutil.copytree(target, copy, copy_function=link_or_copy, dirs_exist_ok=True)
    elif target.exists():
        shutil.copyfile(target, copy)
    link.unlink()
    if copy.exists():
        copy.rename(link)
