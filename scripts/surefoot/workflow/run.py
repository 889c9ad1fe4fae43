"""Answers the rules' questions for one run of Snakemake.

The DAG holds only what is still to do. A current artifact enters it as a plain file that no rule
makes, so neither a date nor Snakemake's own records can have it deleted or made again. Any other
enters it as a mark that has this run's id in its name, so that no earlier run can have left it.
"""

import atexit
import os
import re
import shutil
import tempfile
import threading
import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from surefoot.artifacts import MANIFEST, Artifact
from surefoot.artifacts.manifest import DONE
from surefoot.config.dotted import merged
from surefoot.errors import DamagedError, UserError, explained
from surefoot.graph.declaring import TARGETS
from surefoot.graph.node import Node, with_ancestors
from surefoot.store.currency import Currency, Need
from surefoot.store.mending import Damage
from surefoot.store.public import is_shown, show
from surefoot.upgrade.rekeying import MISREAD
from surefoot.workflow.disk_space import require_room
from surefoot.workflow.invocation import OWN_EXECUTOR, Invocation
from surefoot.workflow.job_spec import RUN_ID, JobSpec, Resources, marks_of
from surefoot.workflow.jobs import PlannedJob, as_argument
from surefoot.workflow.plan import Plan
from surefoot.workflow.runtime import HOST
from surefoot.workflow.screen import Screen, say
from surefoot.workflow.start import check_snakemake, set_environment, start
from surefoot.workflow.submitted import Submission

FILES_TO_ASK_FOR = (MANIFEST, "spiece.model", "corpus_info.json", "model.safetensors", "finest.tar")
"""The files of a public folder that may be targets. Other names are left to a user's own rules."""
ID = uuid.uuid4().hex[:8]
"""This run's id, which all studies share that one workflow uses as modules."""


class Run:
    def __init__(
        self, config: Mapping[str, Any], config_files: Sequence[Path], invocation: Invocation
    ) -> None:
        def on_cluster() -> bool:
            return invocation.cluster_executor is not None

        self.invocation = invocation
        config = merged(config, invocation.overrides)
        self.plan = Plan(config, config_files, invocation.cores, on_cluster)
        self.store, self.results = self.plan.store, self.plan.results
        self.currency = Currency(self.store, self._is_forced, self._mend, self._misread)
        self.screen = Screen(self.plan, self.currency, invocation)
        os.environ[RUN_ID] = ID
        self.marks = marks_of(self.results, ID)
        self.done = f"{DONE}-{ID}"
        """The name of the mark in an artifact that this run has made, or found to hold."""
        self.is_small = self.plan.is_small
        self.spec, self._resources = cache(self._spec), dict[tuple[str, bool], Resources]()
        self._inherited, self._has_begun = dict(os.environ), False
        self._publishing = threading.Lock()

    def brings_tokenizer(self) -> bool:
        xlnets = filter(None, (context.study.xlnet for context in self.plan.contexts.values()))
        return all(xlnet.tokenizer.path or xlnet.model.hub for xlnet in xlnets)

    def begin(self) -> None:
        """Begins the run, unless it has begun.

        The first question about the DAG calls this. Before it Snakemake has not said what it will
        do, `onstart` comes after the DAG is built, and a module has no `onstart` at all.
        """
        if self._has_begun:
            return
        self._has_begun, mode = True, self.invocation.mode
        with explained():
            self.invocation.refuse_misleading_options()
            if mode != "inspect":
                check_snakemake(self.plan, self.invocation)
                set_environment(self.plan)
                self.plan.check_results()
            if mode == "run":
                atexit.register((held := ExitStack()).close)
                start(self.plan, self.invocation.overrides, held)
                held.callback(shutil.rmtree, self.marks.parent, ignore_errors=True)
                held.callback(self._remove_marks)
                held.callback(self.screen.close_run)
                self.screen.open_run()
            else:
                say(*self.plan.take_over())
            if mode == "dry run":
                atexit.register(self.screen.close_dry_run)

    def _job(self, key: str) -> PlannedJob:
        self.begin()
        with explained():
            if key not in self.plan.jobs:
                raise UserError(f"No step of the present config has the key {key}.")
        return self.plan.jobs[key]

    def _remove_marks(self) -> None:
        for mark in self.store.root.glob(f"*/*/{DONE}-*"):
            mark.unlink()

    @cached_property
    def _forced_keys(self) -> set[str]:
        """Returns the keys that a rule's name, a target's name or a public file has forced."""
        plan, forced, named = self.plan, self.invocation.forced, self.invocation.rule_name
        nodes = {job.node.key: job.node for job in plan.jobs.values()}
        if self.invocation.forces_all:
            return set(nodes)
        asked = {
            key for key, node in nodes.items() if {named(node.rule), named(node.name)} & forced
        }
        for name in ("all", "prepare", *(name for each in TARGETS.values() for name in each)):
            if named(name) in forced:
                asked |= {node.key for node in plan.target(name)}
        shown = (self._key_shown_at(Path(os.path.normpath(name))) for name in forced)
        return asked | set(filter(None, shown))

    def _misread(self) -> Mapping[str, str]:
        """A dry run counts on the users' files reading as they did in an earlier release."""
        return MISREAD if self.invocation.mode == "run" else {}

    def _is_forced(self, node: Node) -> bool:
        return node.key in self._forced_keys

    def _mend(self, damage: Damage) -> None:
        copy = next(iter(damage.copies.values()))
        if self.invocation.mode == "run":
            damage.mend()
            self.screen.notices.append(f"{damage.cause}. It was mended from {copy}.")
        elif self.invocation.mode == "dry run":
            say(f"{damage.cause}. A run will mend it from {copy}.")

    def need_of(self, node: Node) -> Need | None:
        """Stops the run at a damaged model, which only the user may have trained again."""
        if self.invocation.mode == "inspect":
            return Need("missing")
        with explained():
            if (need := self.currency.need_of(node)) and need.kind == "lost":
                raise DamagedError(need.cause)
        return need

    def _outputs(self, node: Node) -> list[str]:
        own = self.store.own_folders(node)
        if self.need_of(node):
            return [str(folder / self.done) for folder in own]
        # Outside the store, a manifest may be a public file, which a rule makes.
        found = (each.folder for each in self.currency.artifacts(node))
        return [str(folder / MANIFEST if folder in own else folder) for folder in found]

    def outputs_of_job(self, wildcards: Any) -> list[str]:
        return self._outputs(self._job(wildcards.key).node)

    def _inputs(self, node: Node) -> dict[str, list[str]]:
        if node.rehearses:
            return {"read": [path for each in node.reads for path in self._outputs(each)]}
        named = dict[str, list[str]]()
        for role, source in node.edges():
            if isinstance(source, Node):
                named.setdefault(role.partition(".")[0], []).extend(self._outputs(source))
            # Snakemake would take braces for a wildcard, so such a path goes with the options.
            elif "{" not in str(source.path):
                named[role] = [as_argument(source.path)]
        return named

    def _spec(self, key: str) -> JobSpec:
        job = self._job(key)
        node, need, inputs = job.node, self.need_of(job.node), self._inputs(job.node)
        self.screen.planned.append(job)
        after = [] if node.runtime == HOST else [self.marks / "images" / node.runtime]
        if node.rehearsal:
            after.append(self.marks / "disk" / node.rehearsal.key)
        forced_by = ID if need and need.overrules_the_store else None
        spec = JobSpec(
            step=node.rule,
            inputs=inputs,
            after=list(map(str, after)),
            runtime=node.runtime,
            container=job.runtime.container(),
            threads=job.runtime.threads(),
            python=job.python,
            options=job.options(forced_by, named_by_rule={*inputs, "steps"}),
            rehearsed_steps=self.store.arguments(node)["steps"] if node.rehearses else [],
        )
        is_stock = self.plan.placement.slurm and self.invocation.cluster_executor != OWN_EXECUTOR
        if is_stock and self.invocation.mode == "run":
            added = dict(os.environ.items() - self._inherited.items())
            added["PATH"] = os.environ.get("PATH", os.defpath)  # It leads to Apptainer.
            Submission(spec=spec, resources=self.resources(key), variables=added).leave(
                self.marks, key
            )
        return spec

    def resources(self, key: str) -> Resources:
        """Returns what a job asks a cluster for. That changes once its rehearsal has finished."""
        job = self._job(key)
        rehearsal = job.node.rehearsal
        state = key, bool(self.plan.placement.slurm and rehearsal and self.store.has(rehearsal))
        if state not in self._resources:
            follows = self.need_of(job.node) == Need("follows")
            self._resources[state] = job.resources | {"follows": 1 if follows else None}
        return self._resources[state]

    def _is_published(self, node: Node) -> bool:
        if self.need_of(node):
            return False
        (artifact,), places = self.currency.artifacts(node), self.plan.places[node.key]
        return all(is_shown(self.store, artifact, part, path) for path, part in places.items())

    def _publications(self, nodes: list[Node]) -> list[str]:
        """Returns the out-of-date public paths of `nodes`, and of all that they are made from."""
        self.screen.asked_for += nodes
        public = {node.key: node for node in with_ancestors(nodes) if node.public}
        return [
            str(self.marks / "published" / key)
            for key, node in public.items()
            if not self._is_published(node)
        ]

    def target(self, name: str) -> list[str]:
        self.begin()
        with explained():
            nodes = self.plan.target(name)
        images = self.plan.placement.environments if name == "prepare" else ()
        outputs = [path for node in nodes for path in self._outputs(node)]
        return outputs + self._publications(nodes) + [f"{self.marks}/images/{n}" for n in images]

    def public_pattern(self) -> str:
        """Returns a regular expression for the files under `results` that a user may ask for."""
        inner = f"/({'|'.join(map(re.escape, FILES_TO_ASK_FOR))})"
        paths = (
            re.escape(each) + (inner if "." not in each else "") for each in self.plan.public_paths
        )
        runs = "".join(re.escape(f"runs/{run}/") + "|" for run in self.plan.runs)
        return f"({runs})({'|'.join(sorted(paths))})"

    def _key_shown_at(self, file: Path) -> str | None:
        shown = {file.absolute(), file.absolute().parent}
        places = self.plan.places.items()
        return next((key for key, paths in places if shown & set(map(Path.absolute, paths))), None)

    def inputs_of_public_file(self, wildcards: Any) -> list[str]:
        """Returns what must happen before a public file shows the present config's result."""
        self.begin()
        if not (key := self._key_shown_at(wanted := self.results / wildcards.path)):
            raise FileNotFoundError(f"No step of the present config writes {wanted}.")
        node, own = self.plan.jobs[key].node, str(self.marks / "published" / key)
        marks = self._publications([node])
        if own not in marks:
            return marks
        # Snakemake keeps an output whose inputs are merely missing, unless one input is newer.
        return [*(mark for mark in marks if mark != own), *self._outputs(node), self._start_record]

    @cached_property
    def _start_record(self) -> str:
        """Returns a file that this run wrote when it began. A dry run writes none in `results`."""
        if self.invocation.mode == "run":
            return str(self.store.root / "origin.json")
        descriptor, name = tempfile.mkstemp(prefix="surefoot-dry-run-")
        os.close(descriptor)
        atexit.register(os.remove, name)
        return name

    def publish(self, key: str, log: Path) -> None:
        node = self._job(key).node
        with (
            self._publishing,
            self.screen.reporting("publish"),
            log.open("w", encoding="utf-8") as lines,
        ):
            artifact = Artifact.open(self.store.folders(node)[0])
            for path, part in self.plan.places[node.key].items():
                self.screen.notices += show(self.store, artifact, part, path)
                source = artifact.folder / part
                print(f"{path} shows {source if source.exists() else 'nothing'}", file=lines)

    def publish_file(self, path: str, log: Path) -> None:
        self.publish(str(self._key_shown_at(self.results / path)), log)

    def check_disk(self, log: Path) -> None:
        with self.screen.reporting("check_disk"):
            to_come = set(self.screen.planned).difference(self.screen.outcome.finished)
            require_room(self.plan, to_come, log)
