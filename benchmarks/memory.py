"""Each motion job's peak memory on HumanML3D's CMU clips, and on ten times as many."""

import csv
import json
import shutil
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.measuring import measure, show
from surefoot.artifacts import Artifact, Job
from surefoot.config.dotted import merged
from surefoot.config.resolve import resolve
from surefoot.config.sections.motion import Stages
from surefoot.graph.context import Context
from surefoot.graph.node import Node, with_ancestors
from surefoot.mocap.importing.clips import Imported
from surefoot.mocap.importing.shards import Shards, write_shard
from surefoot.mocap.skeleton import HUMANML3D, Floats
from surefoot.selftest.text_encoder import write_text_encoder
from surefoot.store.store import Store
from surefoot.workflow.graph import graph_of

COPIES, SHARDS = 10, 64
NUDGE_METRES = 0.05  # It keeps the copies of a clip from being found as one performance.
BRIEF = {"steps": 3}
TINY = {
    "evaluator": {"contrastive": BRIEF | {"width": 32}},
    "vae": BRIEF | {"width": 32, "layers": 1},
    "text_model": BRIEF | {"width": 32, "layers": 1},
    "model": {"head_width": 32, "head_blocks": 1},
    "stages": {name: BRIEF | {"guidance": 1} for name in Stages.model_fields},
    "scoring": {"replications": 2, "multimodality": "none"},
}
"""Networks so small that the data has the largest share of the memory that it can have."""


class Run:
    """Runs a config's jobs as the workflow does, each in a process of its own."""

    def __init__(self, folder: Path, motion: dict, shards: int = 1) -> None:
        config = {"motion": motion, "resources": {"motion": {"shards": shards}}}
        self.store, self.checksums = Store(folder), folder / "checksums"
        self.steps = graph_of(Context(resolve(config), self.checksums)).steps

    def peak_of(self, node: Node, out: Path) -> float:
        locations = {files.setting: files.locations for files in node.users_files}
        words = [node.module, node.config.model_dump_json(), out, "--name", node.name]
        words += ["--provenance-json", node.provenance.model_dump_json()]
        words += ["--locations-json", json.dumps(locations), "--checksums", self.checksums]
        for option, given in self.store.arguments(node).items():
            words += [f"--{option}={each}" for each in (given if type(given) is list else [given])]
        return measure(sys.executable, "-m", "surefoot.steps", *words).peak_bytes

    def peaks(self, name: str) -> dict[str, float]:
        """Runs the step, and those before it that are not stored yet."""
        needed = (node for node in with_ancestors([self.steps[name]]) if not self.store.has(node))
        return {node.name: self.peak_of(node, *self.store.folders(node)) for node in needed}

    def folders(self, name: str) -> list[Path]:
        return self.store.folders(self.steps[name])


def _source(folder: Path) -> dict:
    table = str(folder / "captions.tsv")
    source = {"path": str(folder), "captions": table, "split_column": "take_split"}
    return {"dataset": {"sources": source}}


def _linked_copies(clips: Path, folder: Path) -> Path:
    folder.mkdir(parents=True)
    for path, copy in product(clips.glob("*.bvh"), range(COPIES)):
        (folder / f"{path.stem}x{copy}.bvh").symlink_to(path)
    with (clips / "captions.tsv").open() as own, (folder / "captions.tsv").open("w") as copied:
        header, *rows = csv.reader(own, delimiter="\t")
        copies = product(rows, range(COPIES))
        rows = ([f"{name}x{n}", f"{text} {n}", *rest] for (name, text, *rest), n in copies)
        csv.writer(copied, delimiter="\t").writerows([header, *rows])
    return folder


def _copy_of(take: Imported, copy: int, clips: Shards) -> tuple[Imported, list[Floats]]:
    nudge = np.zeros(HUMANML3D.width, np.float32)
    nudge[HUMANML3D.positions] = np.random.default_rng(copy).normal(0, NUDGE_METRES, 63)
    copied = [
        replace(clip, id=f"{clip.id}x{copy}", captions=[f"{c} {copy}" for c in clip.captions])
        for clip in take.clips
    ]
    features = [clips[clip.id] + nudge for clip in take.clips]
    return replace(take, id=f"{take.id}x{copy}", clips=copied), features


def _import_copies(small: Run, large: Run) -> float:
    """One shard is imported to be measured. The stored ones are copied from the small import."""
    node = large.steps["import_mocap"]
    clips = Shards([Artifact.open(*small.folders("import_mocap"))])
    peak = large.peak_of(node, large.store.results / "measured_shard")
    takes = list(product(clips.takes, range(COPIES)))
    for shard, out in enumerate(large.folders("import_mocap")):
        with Job(node.name, node.config, out).publish("imported") as draft:
            own = takes[shard::SHARDS]
            write_shard(draft.folder, (_copy_of(*each, clips) for each in own), len(own))
    return peak


def _show(small: dict[str, float], large: dict[str, float]) -> None:
    for name, peak in small.items():
        figures = f"{peak / 1e6:.0f} MB, then {large[name] / 1e6:.0f} MB"
        show(name, f"{figures}: {large[name] / peak:.2f} times")


def build(data: Path, folder: Path) -> list[Path]:
    """Returns the small dataset and the large one."""
    clips = data / "humanml3d-cmu"
    small = Run(folder / "small", _source(clips))
    large = Run(folder / "large", _source(_linked_copies(clips, folder / "copies")), SHARDS)
    peaks = small.peaks("dataset")
    _show(peaks, {"import_mocap": _import_copies(small, large)} | large.peaks("dataset"))
    shutil.rmtree(large.store.root / "import_mocap")
    return [*small.folders("dataset"), *large.folders("dataset")]


def trainings(data: Path, folder: Path, datasets: list[Path]) -> list[Run]:
    """The datasets are brought, so that their verification also lists all their files."""
    captions = (data / "humanml3d-cmu/captions.tsv").read_text().splitlines()
    (encoder := folder / "encoder").mkdir(exist_ok=True)
    own = {"text_encoder": {"path": str(write_text_encoder(encoder, captions))}}
    motion = merged(TINY, {"evaluator": own, "model": own})
    return [Run(folder / "brought", motion | {"dataset": {"path": str(at)}}) for at in datasets]


def run(data: Path, folder: Path) -> None:
    _show(*(each.peaks("evaluate") for each in trainings(data, folder, build(data, folder))))
