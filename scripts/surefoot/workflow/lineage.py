"""What a run's rules make, and from what. Runs share an output where all of that is equal."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from surefoot.artifacts.files import atomic, digest_of
from surefoot.artifacts.manifest import Recipe, folder_of
from surefoot.artifacts.outline import OUTLINE, Outline, Step
from surefoot.workflow.plan import Plan
from surefoot.workflow.runtime import ONLY_WAITED_FOR

STORE = "store"
SHARD = re.compile(r"(\d+|\{shard[^}]*\})_of_(\d+|\{shards[^}]*\})")


def _any_shard(path: object) -> Path:
    return Path(str(path)).with_name(SHARD.sub("*_of_*", Path(str(path)).name))


@dataclass(frozen=True)
class Making:
    """One of Snakemake's rules, with artifacts named by their folders, and `*` for shards."""

    rule: str
    recipe: Recipe
    reads: list[Path]
    waits_for: list[Path]
    outputs: list[Path]
    """The first is its own artifact."""
    log: Path


def _makings(rules: Iterable[Any]) -> Iterator[Making]:
    def folders(files: Any) -> list[Path]:
        paths = files if isinstance(files, list) else [files]
        return [_any_shard(folder_of(Path(path))) for path in paths]

    for rule in rules:
        if "recipe" in rule.params.keys():  # noqa: SIM118
            inputs = {name: folders(files) for name, files in rule.input.items()}
            waits_for = inputs.pop(ONLY_WAITED_FOR, [])
            reads = [path for paths in inputs.values() for path in paths]
            log, recipe = _any_shard(rule.log[0]), Recipe(**rule.params.recipe)
            yield Making(rule.name, recipe, reads, waits_for, folders(rule.output), log)


class Lineage:
    def __init__(self, plan: Plan, rules: Iterable[Any]) -> None:
        """`rules` are those that `plan` has defined. Steps are named for their logs."""
        self.plan = plan
        self.steps = {
            making.log.stem.removeprefix(f"{plan.run}.").removesuffix("_*_of_*"): making
            for making in _makings(rules)
        }
        self.steps.pop("report", None)
        self._makers = {
            output: name for name, each in self.steps.items() for output in each.outputs
        }
        self.signature = cache(self._signature)

    def _makers_of(self, paths: Iterable[Path]) -> list[str]:
        return list(dict.fromkeys(filter(None, map(self._makers.get, paths))))

    def _signature(self, step: str) -> str:
        making = self.steps[step]
        brought = [str(path) for path in making.reads if not self._makers_of([path])]
        made = [self.signature(name) for name in self._makers_of(making.reads)]
        return f"{step}-{digest_of([making.recipe.model_dump(), brought, made])[:12]}"

    def places(self, top_level: "Lineage") -> dict[str, Path]:
        """Outputs lie where the top-level study has the same, and else under their signature.

        So neither the order of the variants nor another's settings moves anything.
        """
        results, usual = self.plan.results, set(map(top_level.signature, top_level.steps))
        places = {}
        for step, making in self.steps.items():
            signature = self.signature(step)
            root = results if signature in usual else results / STORE / signature
            for output in making.outputs:
                within = output.relative_to(self.plan.folder)
                # Shards, and files within a public folder, are placed with their folder.
                name = Path(*within.parts[: 3 if within.parts[0] == "work" else 2])
                places[str(name)] = root / name
        return places

    def _needed(self, paths: Iterable[Path], found: set[str]) -> set[str]:
        for name in set(self._makers_of(paths)) - found:
            found.add(name)
            self._needed([*self.steps[name].reads, *self.steps[name].waits_for], found)
        return found

    def write_outline(self, rules: Mapping[Path, list[Making]]) -> None:
        """`rules` are `same_rules` of all runs: a shared step's log may be another run's."""
        plan = self.plan

        def relative(path: Path) -> str:
            return os.path.relpath(folder_of(path), plan.folder)

        needed = self._needed(map(folder_of, map(Path, plan.reported.values())), set())
        outline = Outline(
            run=plan.run,
            settings=plan.study.model_dump(mode="json", include={"seed", "xlnet", "motion"}),
            steps={
                name: Step(
                    artifact=relative(each.outputs[0]),
                    logs=[relative(same.log) for same in rules[each.outputs[0]]],
                    recipe=each.recipe,
                    reads=self._makers_of(each.reads),
                    waits_for=self._makers_of(each.waits_for),
                )
                for name, each in self.steps.items()
                if name in needed
            },
            reported={name: relative(Path(path)) for name, path in plan.reported.items()},
        )
        with atomic(plan.folder / OUTLINE) as partial:
            partial.write_text(outline.model_dump_json(indent=2), encoding="utf-8")

    def link_outputs(self) -> None:
        """Gives a run's folder the layout of `results`. No rule writes through these links."""
        plan = self.plan
        for link in filter(Path.is_symlink, plan.folder.glob("*/*")):
            link.unlink()
        for name, place in plan.places.items():
            if not name.startswith("work/"):
                link = plan.folder / name
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(os.path.relpath(place, link.parent))


def same_rules(lineages: Iterable[Lineage]) -> dict[Path, list[Making]]:
    """For each artifact, the rules that would make it, the top-level study's first."""
    rules: dict[Path, list[Making]] = {}
    for lineage in lineages:
        for making in lineage.steps.values():
            rules.setdefault(making.outputs[0], []).append(making)
    return rules
