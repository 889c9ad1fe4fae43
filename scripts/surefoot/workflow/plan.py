"""A checked study: the graph of each of its runs, and the jobs that they come to."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from surefoot.artifacts.outline import OUTLINE, Outline
from surefoot.artifacts.ownership import is_our_page
from surefoot.captions.encoder_check import require_readable_captions
from surefoot.config.checks.encoder import length_mistakes
from surefoot.config.checks.study import nearest_existing
from surefoot.config.loading import load_study
from surefoot.config.resolve import ConfigError
from surefoot.config.sections.base import Mistake
from surefoot.config.sections.encoder import EncoderSettings
from surefoot.config.sections.study import Study
from surefoot.config.variants import runs_of
from surefoot.errors import UserError
from surefoot.graph import Context
from surefoot.graph.graph import REPORT, TABLE_FILES, Graph
from surefoot.graph.node import Node, with_ancestors
from surefoot.graph.users_files import Files
from surefoot.steps import compare
from surefoot.steps.motion.tag_captions import needs_tags
from surefoot.store.changes import Changes
from surefoot.store.public import shown_at
from surefoot.store.soundness import Soundness
from surefoot.store.starting_models import StartingModels
from surefoot.store.store import Store
from surefoot.upgrade.upgrade import Upgrade
from surefoot.workflow.devices import Devices
from surefoot.workflow.graph import graph_of
from surefoot.workflow.jobs import PlannedJob, checksum_memory
from surefoot.workflow.placement import Placement
from surefoot.workflow.runtime import Runtime

LOGIN_NODE_MB = {"xlnet": 4, "encoder": 4, "motion": 48}
"""The most data that the login node prepares. That takes less time than jobs would queue."""
OWN_NAMES = (OUTLINE, "store", "runs", "work/marks", "logs/jobs")


class Plan:
    """Most is worked out late, as Snakemake names its executor after the Snakefile."""

    def __init__(
        self,
        config: Mapping[str, Any],
        config_files: Sequence[Path] = (),
        cores: int = 1,
        uses_slurm: Callable[[], bool] = lambda: False,
    ) -> None:
        self.cores, self.uses_slurm, self.starting_models = cores, uses_slurm, StartingModels()
        self.study = load_study(config, config_files, self.starting_models)
        self.runs = runs_of(self.study, config, self.starting_models)
        self.results = Path(self.study.results)
        for study in self.runs.values() or [self.study]:
            if study.motion:
                require_readable_captions(study.motion)
            if study.encoder and (mistakes := self._of_hub_encoder(study, study.encoder)):
                raise ConfigError(mistakes)
        self.written, self.config_files = config, config_files
        self.store = Store(self.results, soundness=Soundness(checksum_memory()))
        self.upgrade = Upgrade(self.store)
        top = Context(
            self.study,
            checksum_memory(),
            cores,
            self.commit_of,
            self.upgrade.inherited_draw,
            self.starting_models,
            self.starting_models.encoder,
        )
        self.contexts = {run: replace(top, study=each) for run, each in self.runs.items()} | {
            "": top
        }

    def _of_hub_encoder(self, study: Study, encoder: EncoderSettings) -> list[Mistake]:
        try:
            shape = self.starting_models.encoder(study)
        except UserError as error:
            return [Mistake("encoder.model.hub", encoder.model.hub, f"cannot be used. {error}")]
        return list(length_mistakes(encoder, shape)) if shape else []

    def commit_of(self, hub: str, revision: str) -> str | None:
        return (self.upgrade.unkeyed.commits | self.store.commits).get(f"{hub}@{revision}")

    def is_small(self, branch: str) -> bool:
        sizes = (context.megabytes(branch) for context in self.contexts.values())
        return max(sizes) < LOGIN_NODE_MB[branch]

    @property
    def users_files(self) -> list[Files]:
        return list({each: 0 for context in self.contexts.values() for each in context.all_files})

    @cached_property
    def placement(self) -> Placement:
        motions = filter(None, (context.study.motion for context in self.contexts.values()))
        return Placement(self.study, self.uses_slurm(), any(map(needs_tags, motions)))

    def runtime(self, name: str) -> Runtime:
        return Runtime(name, self.placement)

    def devices(
        self, branch: str, takes: Literal["all", "one", "rehearsal"], run: str = "", jobs: int = 1
    ) -> Devices:
        """On one machine, cores are shared by `jobs`, and by branches that run side by side."""
        study = self.contexts[run].study
        chained = study.motion and study.motion.evaluator.word_vectors.source == "xlnet"
        cores = self.cores // jobs // (1 if chained else len(study.branches))
        return Devices(branch, self.placement, takes, cores, self.contexts[run])

    @cached_property
    def all_graphs(self) -> list[Graph]:
        """Returns all runs' graphs. The last is that of the top-level settings."""
        images = {name: self.runtime(name).image_name for name in self.placement.environments}
        return [graph_of(context, run, images) for run, context in self.contexts.items()]

    @property
    def graphs(self) -> list[Graph]:
        """Returns the runs' graphs. With variants or seeds, the top-level settings make no run."""
        return self.all_graphs[: len(self.runs) or 1]

    @cached_property
    def page(self) -> Node:
        """Returns the step that writes `results/report.html`."""
        return compare.node(self.graphs) if self.runs else self.graphs[0].report

    def _steps(self) -> Iterator[tuple[Graph, Node]]:
        for graph in self.all_graphs:
            yield from ((graph, node) for node in graph.steps.values())
        yield from ((graph, graph.report) for graph in self.graphs if graph.run)
        yield self.all_graphs[-1], self.page

    @cached_property
    def jobs(self) -> dict[str, PlannedJob]:
        """Returns the jobs by their folder's name in the store, which is the rules' wildcard."""
        jobs: dict[str, PlannedJob] = {}
        for graph, node in self._steps():
            for shard, folder in enumerate(self.store.own_folders(node)):
                if folder.name not in jobs:
                    alike = sum(each.rule == node.rule for each in graph.steps.values())
                    runtime = self.runtime(node.runtime)
                    if node.devices:
                        runtime = self.devices(node.runtime, node.devices, graph.run, alike)
                    jobs[folder.name] = PlannedJob(
                        node, shard, graph.run, folder, runtime, self.store
                    )
        return jobs

    @cached_property
    def places(self) -> dict[str, dict[Path, str]]:
        """Returns, by key, each public path that shows the artifact, and the part that it shows."""
        places: dict[str, dict[Path, str]] = defaultdict(dict)
        for graph, node in self._steps():
            places[node.key] |= {self.results / graph.folder / p: n for p, n in node.public.items()}
        return {key: paths for key, paths in places.items() if paths}

    @cached_property
    def public_paths(self) -> set[str]:
        """Returns the public paths under a run's folder.

        They need no keys, and so no hub commits.
        """
        steps = (
            node for context in self.contexts.values() for node in graph_of(context).steps.values()
        )
        return {
            REPORT,
            *(TABLE_FILES if self.runs else []),
            *(path for node in steps for path in node.public),
        }

    def target(self, name: str) -> list[Node]:
        """Returns the last steps of a target in all runs."""
        if name == "all":
            return [self.page]
        if name == "prepare":
            return [job.node for job in self.jobs.values() if job.node.rule == "download"]
        if found := [node for graph in self.graphs for node in graph.targets.get(name, [])]:
            return found
        text = "xlnet.corpus" if self.study.xlnet else "xlnet"
        section = "motion" if name.startswith("motion") else name if name == "encoder" else text
        raise UserError(f"The target {name} needs the section `{section}`. Add it to the config.")

    def changes(self) -> Changes:
        nodes = with_ancestors([self.page])
        return Changes(self.store, (node.provenance for node in nodes), self.users_files)

    def take_over(self, run_now: Callable[[Node], None] | None = None) -> list[str]:
        """Takes over earlier releases' results. Without `run_now`, it only counts on them."""

        def graph_with(study: Study) -> Graph:
            return graph_of(replace(self.contexts[""], study=study))

        return list(self.upgrade.take_over(self.graphs, graph_with, run_now))

    def check_results(self) -> None:
        """Checks that a run can use the results folder. `status` only reads it.

        Before a first run it may hold anything, but not under our names.
        """
        if not os.access(nearest := nearest_existing(self.study.results), os.W_OK):
            raise UserError(
                f"results: {self.study.results!r} cannot be written, as you may not write to "
                f"{nearest}. Name another folder."
            )
        if (self.results / "work" / ".lock").exists() or self.store.read("origin") is not None:
            return
        if Outline.readable(self.results):
            return
        for path in (self.results / name for name in (*OWN_NAMES, *sorted(self.public_paths))):
            is_empty = path.is_dir() and not any(path.iterdir())
            if path.exists() and not (is_empty or shown_at(path) or is_our_page(path)):
                raise UserError(
                    f"results: {self.study.results!r} holds {path}, which surefoot did not write "
                    "and would replace. Move it, or name another folder."
                )
