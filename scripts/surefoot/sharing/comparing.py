"""Judges each result that was made again against the pack's."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from surefoot.artifacts import MANIFEST, Artifact
from surefoot.artifacts.manifest import HardwareUsed, Manifest
from surefoot.artifacts.replays import replays_of
from surefoot.disk import read_json
from surefoot.graph import Node
from surefoot.sharing.array_sums import array_sums, floats_in
from surefoot.sharing.rerunning import Rerun
from surefoot.sharing.shown_scores import METRICS, rows_in
from surefoot.sharing.withholding import TELLING, withheld_facts
from surefoot.wording.scores import obedience_rows

type Status = Literal["identical", "within tolerance", "different", "not checked"]

LOSS_TOLERANCE = 1e-4
"""Relative, for losses and for the sums of arrays."""
COARSE_LOSS_TOLERANCE = 2e-2
"""In its place where either side multiplies in bf16, or on a GPU."""
SCORE_TOLERANCE = 5e-3
"""For any other score: absolute up to 1, and relative beyond."""
COMPARED_STEPS = 8
CHANGE_DROPOUT = "gpu", "devices", "micro_batch_size", "compiled"
JUDGED_APART = "rows", "gain", "whole_test_split", "obedience"
"""The facts that are scores, each of which gets a row."""
LOSSES = "val_loss", "unigram_entropy", "starting_val_loss"
ROUNDED = re.compile(
    r"(.*/)?(metrics\.\w+|history\.json|jackknife\.json|README\.md|preview\.svg|outliers\.tsv|"
    + "|".join(TELLING)
    + ")"
)
"""The files that write out computed numbers, for which the facts, scores or arrays answer."""


class Row(BaseModel):
    run: str = ""
    step: str
    kind: Literal["data", "artifact", "score"] = "artifact"
    name: str = ""
    """A score's row and metric, or a data file's name."""
    status: Status
    detail: str = ""
    packed: float | None = None
    here: float | None = None


def scores_in(artifact: Artifact) -> dict[str, Mapping[str, float]]:
    if METRICS not in artifact.manifest.files or artifact.manifest.kind == "verdicts":
        return {}
    metrics = read_json(artifact.folder / METRICS)
    if "rows" not in metrics:
        return {name: {"mean": metrics[name]} for name in LOSSES if metrics.get(name) is not None}
    whole = {f"whole_test_split {n}": row for n, row in metrics.get("whole_test_split", {}).items()}
    rows = {**rows_in(metrics), **whole, **obedience_rows(metrics)}
    return {f"{row} {name}": each for row, scores in rows.items() for name, each in scores.items()}


def _is_near(packed: float, here: float, tolerance: float = SCORE_TOLERANCE) -> bool:
    return math.isclose(packed, here, rel_tol=tolerance, abs_tol=tolerance)


def _far_facts(packed: Any, here: Any, name: str = "") -> Iterator[str]:
    """Names the facts that differ by more than rounding. Digests follow from other results."""
    if isinstance(packed, list) and isinstance(here, list):
        packed, here = dict(enumerate(packed)), dict(enumerate(here))
    if isinstance(packed, dict) and isinstance(here, dict):
        for key in {**packed, **here}:
            if key != "world_size" and (name or key not in JUDGED_APART):
                yield from _far_facts(packed.get(key), here.get(key), f"{name}.{key}".lstrip("."))
    elif isinstance(packed, float) and isinstance(here, float):
        yield from [] if _is_near(packed, here) else [name]
    elif packed != here and not re.fullmatch("[0-9a-f]{64}", str(packed)):
        yield name


def machine_differences(
    packed: Manifest, hardware: HardwareUsed | None, image: str | None
) -> list[str]:
    if not (packed.hardware and hardware):
        return ["hardware: the pack does not record it"]
    theirs, ours = dict(packed.hardware, image=packed.image), dict(hardware, image=image)
    return [
        f"{name}: {theirs[name]} there, {ours[name]} here"
        for name in theirs
        if theirs[name] != ours[name] and name != "precision"  # The pack's is always taken.
    ]


type Judgement = tuple[Status, str]
WORST_FIRST = "different", "within tolerance", "not checked", "identical"


@dataclass(frozen=True)
class Pair:
    """A step's result in the pack, and as it was made here."""

    node: Node
    packed: Artifact
    here: Artifact
    machine: list[str]
    """What differs about the machines that made the two."""
    tolerance: float
    """For losses and arrays. It is 0 where the machines and the inputs are alike."""

    def by_losses(self, losses: Sequence[tuple[int, float, float]]) -> Judgement:
        if not losses:
            return "not checked", "it took no training step"
        steps = f"the first {max(step for step, _, _ in losses)} training step(s)"
        far = [each for each in losses if not math.isclose(*each[1:], rel_tol=self.tolerance)]
        if not far:
            if most := max(abs(theirs - ours) / (abs(theirs) or 1) for _, theirs, ours in losses):
                return "within tolerance", f"the losses of {steps} differ by {most:.1e} at most"
            return "identical", f"in {steps}"
        drops_out = any(each for name, each in self.node.flat_settings.items() if ".drop" in name)
        drops_out |= self.node.runtime == "encoder"  # Its dropout is the released model's.
        if drops_out and any(each.startswith(CHANGE_DROPOUT) for each in self.machine):
            return "not checked", "dropout draws other masks on these devices"
        step, theirs, ours = far[0]
        return "different", f"the loss at training step {step} is {ours:.9g}, and was {theirs:.9g}"

    def by_first_losses(self) -> Judgement:
        """Judges a training whose weights have drifted apart, as they do with other rounding."""
        histories = (read_json(each.file("history.json")) for each in (self.packed, self.here))
        theirs, ours = (dict(each["losses"]) for each in histories)
        early = [s for s in theirs if s in ours and s <= max(COMPARED_STEPS, min(theirs))]
        status, detail = self.by_losses([(step, theirs[step], ours[step]) for step in early])
        return (
            "within tolerance" if status == "identical" else status,
            f"{detail}; the weights differ",
        )

    def by_content(self, packed_sums: Sequence[float]) -> Judgement:
        theirs, ours = self.packed.manifest.checksums, self.here.manifest.checksums
        # An export's own manifest names the machine.
        files = (name for name in theirs | ours if not name.endswith(MANIFEST))
        names = [name for name in files if theirs.get(name) != ours.get(name)]
        facts = withheld_facts(self.packed.manifest), withheld_facts(self.here.manifest)
        if not names and facts[0] == facts[1]:
            return "identical", ""
        far, some = [f"the fact {name}" for name in _far_facts(*facts)], ", ".join(names[:3])
        if not self.tolerance:
            return "different", f"in {some or ', '.join(far[:3]) or 'its facts'}, on a like machine"
        arrays = {n for n in names if n in ours and floats_in(self.here.folder / n) is not None}
        far += [name for name in names if name not in arrays and not ROUNDED.fullmatch(name)]
        if arrays:
            sums = zip(packed_sums, array_sums(self.here), strict=True)
            if not all(math.isclose(*each, rel_tol=self.tolerance) for each in sums):
                far += sorted(arrays)
        if far:
            return "different", f"in {', '.join(far[:3])}"
        return "within tolerance", f"rounding differs in {some or 'its facts'}"

    def scores(self, *, is_retrained: bool) -> Iterator[dict[str, Any]]:
        ours = scores_in(self.here)
        for name, score in scores_in(self.packed).items():
            theirs, mean = score["mean"], ours.get(name, {}).get("mean")
            margin = self.tolerance if name in LOSSES or not self.tolerance else SCORE_TOLERANCE
            if margin and name.endswith(" obedience"):
                margin = 1 / score["n"] / 2  # Two of a kind's four pairs tip over, under one seed.
            if is_retrained:
                margin = max(margin, SCORE_TOLERANCE, score.get("ci95", 0) / max(1, abs(theirs)))
            status = "identical" if score == ours.get(name) else "different"
            if (
                status == "different"
                and mean is not None
                and margin
                and _is_near(theirs, mean, margin)
            ):
                status = "within tolerance"
            yield {"kind": "score", "name": name, "status": status, "packed": theirs, "here": mean}


def unchecked(
    run: str, step: str, packed: Artifact, cause: str, status: Status = "not checked"
) -> list[Row]:
    scores = (
        Row(run=run, step=step, kind="score", name=name, status="not checked", packed=each["mean"])
        for name, each in scores_in(packed).items()
    )
    return [Row(run=run, step=step, status=status, detail=cause), *scores]


@dataclass
class Comparer:
    rerun: Rerun
    sums: Mapping[Path, Sequence[float]]
    """The sums of the arrays of each artifact in the pack, by its folder."""
    differences: dict[str, None] = field(default_factory=dict)
    """What differs about the two machines."""
    _inexact: set[Node] = field(default_factory=set)
    """The results here that are not the pack's to the last bit."""
    _retrained: set[Node] = field(default_factory=set)
    """Those of them that are, or rest on, other weights than the pack's."""

    def _pair(self, node: Node, packed: Artifact, here: Artifact) -> Pair:
        replays = replays_of(here.folder)
        hardware = replays[-1].hardware if replays else here.manifest.hardware
        image = self.rerun.plan.runtime(node.runtime).image_name
        machine = machine_differences(packed.manifest, hardware, image)
        self.differences |= dict.fromkeys(machine)
        sides = filter(None, (hardware, packed.manifest.hardware))
        is_coarse = any(each.gpu or each.precision == "bf16" for each in sides)
        tolerance = COARSE_LOSS_TOLERANCE if is_coarse else LOSS_TOLERANCE
        # An input that differs is put down to rounding only if some machine has differed.
        has_rounded_input = self.differences and not self._inexact.isdisjoint(node.sources)
        is_alike = not machine and not has_rounded_input
        return Pair(node, packed, here, machine, 0 if is_alike else tolerance)

    def _judge(self, pair: Pair) -> Judgement:
        node, found = pair.node, list[Judgement]()
        if node.key not in self.rerun.adopted:
            found.append(pair.by_content(self.sums.get(pair.packed.folder, [0, 0])))
            if found[0][0] != "identical":
                self._inexact.add(node)
        if node.trainings and not self.rerun.is_full:
            losses = [each for replay in replays_of(pair.here.folder) for each in replay.losses]
            status, detail = pair.by_losses(losses)
            found.insert(0, (status, f"{detail}; the weights are the pack's"))
        elif node in self._inexact and not self._retrained.isdisjoint(node.sources):
            self._retrained.add(node)
            return "not checked", "it rests on weights that were trained with other rounding"
        elif node in self._inexact and node.trainings and pair.tolerance:
            self._retrained.add(node)
            return pair.by_first_losses()
        taken: Judgement = "not checked", "it was taken from the pack"
        return min(found, key=lambda each: WORST_FIRST.index(each[0]), default=taken)

    def rows(self, run: str, node: Node) -> list[Row]:
        """Must be asked about a step after those that it reads."""
        packed, here = self.rerun.packed.get(node.key), self.rerun.plan.store.find(node)
        if not packed:
            return [Row(run=run, step=node.name, status="not checked", detail="the pack lacks it")]
        if cause := self.rerun.failures.get(node.key):
            return unchecked(run, node.name, packed, f"it failed. {cause}", "different")
        if not here:
            return unchecked(run, node.name, packed, "a step before it failed")
        status, detail = self._judge(pair := self._pair(node, packed, here))
        scores = pair.scores(is_retrained=node in self._retrained)
        own = Row(run=run, step=node.name, status=status, detail=detail)
        return [own, *(Row(run=run, step=node.name, **score) for score in scores)]
