"""Makes a study of a pack, runs it, and reports which results come out the same."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, chdir
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import BaseModel

from surefoot.artifacts import Artifact
from surefoot.artifacts.outline import Outline, of_other_code
from surefoot.config.dotted import merged
from surefoot.config.loading import read_config
from surefoot.config.sections.study import BRANCHES
from surefoot.disk import write_json
from surefoot.errors import DamagedError, UserError, printable
from surefoot.hardware import usable_cores, visible_gpus
from surefoot.release import RECORD, code_checksums
from surefoot.sharing.archive import (
    CODE,
    CONFIG,
    DATA,
    HUB_RECORDS,
    IMAGES,
    RESULTS,
    SUMS,
    Pack,
    is_plain_name,
)
from surefoot.sharing.comparing import Comparer, Row, unchecked
from surefoot.sharing.finding_data import gather_data
from surefoot.sharing.relocating import locations_in, portable
from surefoot.sharing.rerunning import Rerun
from surefoot.sharing.verifying import run_folders
from surefoot.store.public import show
from surefoot.store.store import STUDY, Store
from surefoot.workflow.plan import Plan
from surefoot.workflow.start import set_environment, start

UNPACKED, CHECK, TABLE = "pack", "check", "reproduction.json"
MOST_NAMED = 5
type Runs = dict[str, dict[str, Artifact]]
"""The pack's results, by their runs and their steps."""


class Reproduction(BaseModel):
    format_version: Literal[1] = 1
    full: bool
    rows: list[Row]
    code: list[str]
    """What differs between the code that made the pack's results and the installed one."""
    machines: list[str] = []
    first_difference: str | None = None
    succeeded: bool = False

    def conclude(self) -> None:
        first = next((row for row in self.rows if row.status == "different"), None)
        self.first_difference = f"{first.run}.{first.step}".lstrip(".") if first else None
        has_score = any(row.kind == "score" and row.status != "not checked" for row in self.rows)
        self.succeeded = has_score and not first

    def _table(self) -> Iterator[tuple[str, str, str]]:
        """Yields a line for each artifact, and for each score that differs. Others are counted."""
        for (run, step), own in groupby(self.rows, lambda row: (row.run, row.step)):
            title, scores = f"{run}.{step}".lstrip("."), Counter[str]()
            for row in own:
                if row.kind != "score":
                    yield title, row.status, row.detail
                elif row.status == "different":
                    yield f"  {row.name}", row.status, f"it is {row.here}, and was {row.packed}"
                else:
                    scores[row.status] += 1
            yield from ((f"  {count} score(s)", status, "") for status, count in scores.items())

    def lines(self) -> Iterator[str]:
        table = list(self._table())
        width = max(len(title) for title, _, _ in table)
        yield from (
            f"{title:{width}}  {status:16}  {detail}".rstrip() for title, status, detail in table
        )
        yield ""
        yield from self.code
        if self.machines:
            yield "\n  ".join(["The two machines differ:", *self.machines])
        if self.first_difference:
            yield f"The first step that differs is {self.first_difference}."
        elif not self.succeeded:
            yield "No score could be computed, for lack of the data. Name its folder with --data."
        else:
            counts = Counter(row.status for row in self.rows)
            yield f"Nothing differs: {', '.join(f'{n} {status}' for status, n in counts.items())}."


def _is_data(name: str) -> bool:
    return is_plain_name(printable(name).replace("\\", "_")) and name.startswith(f"{DATA}/")


def _unpack(pack: Pack, out: Path, make_study: Callable[[Path], None]) -> dict[str, Any]:
    """Returns the study's record. The pack's code stays in the pack."""
    unpacked, mark = out / UNPACKED, out / UNPACKED / SUMS
    is_begun = mark.is_file() and Pack(unpacked).listed == pack.listed
    if not is_begun and out.exists() and (out.is_file() or any(out.iterdir())):
        raise UserError(
            f"{out} holds other files than an earlier check of this pack. Name a new folder."
        )
    wanted = (name for name in pack.names if not name.startswith(f"{CODE}/"))
    pack.extract(dict.fromkeys([SUMS, *wanted]), unpacked)
    if not (record := Store(unpacked / RESULTS).read(STUDY)):
        raise DamagedError(f"{pack.path} has no record of its study. Ask its author to pack again.")
    config = portable(record["config"])
    files = (name for each in record["files"] for name in each["checksums"])
    if outside := [name for name in (*locations_in(config), *files) if not _is_data(name)]:
        raise DamagedError(f"{pack.path} names {outside[0]!r}, which lies outside its folder.")
    if not (out / CONFIG).exists():  # The user may have added resources or a site since.
        make_study(out)
        text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
        (out / CONFIG).write_text(text, encoding="utf-8")
    return record


def _packed_runs(unpacked: Path) -> Runs:
    runs = {}
    for folder in run_folders(unpacked / RESULTS):
        outline = Outline.of(folder)
        places = {
            n: (folder / s.artifact).resolve() for n, s in outline.steps.items() if not s.is_sharded
        }
        if not all(place.is_relative_to(unpacked) for place in places.values()):
            raise DamagedError(f"The outline in {folder} names a result outside the pack.")
        found = {name: Artifact.readable(place) for name, place in places.items()}
        runs[outline.run] = {n: a for n, a in found.items() if a and a.manifest.kind != "rehearsal"}
    return runs


def _code_differences(pack: Pack, runs: Runs) -> Iterator[str]:
    made = {name: each for run in runs.values() for name, each in run.items()}
    yield from of_other_code(made, None)
    for code in sorted({each.manifest.code or "" for each in made.values()}):
        folder = f"{CODE}/{code[:12]}/"
        theirs = {n.removeprefix(folder): c for n, c in pack.listed.items() if n.startswith(folder)}
        names = {name for name, _ in theirs.items() ^ code_checksums().items()}
        if not code:
            yield "Some of the pack's results are of an earlier release than the installed one."
        elif names := {name for name in names if Path(name).name != RECORD.name}:
            more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
            listed = ", ".join(sorted(names)[:MOST_NAMED])
            yield f"The surefoot that ran here differs from the pack's in {listed}{more}."


def _gather(record: Mapping[str, Any], folders: Sequence[Path]) -> Iterator[Row]:
    """Puts the data in its places, and yields a row for each file that could not be found."""
    wanted = {name: c for each in record["files"] for name, c in each["checksums"].items()}
    lacking = gather_data(wanted, folders, Path())
    for files in record["files"]:
        step, own = files["setting"], [name for name in files["checksums"] if name in lacking]
        for name in [name for name in own if lacking[name]][:MOST_NAMED]:
            detail = printable(f"{lacking[name]} has other content than the study's {name}")
            yield Row(
                step=step, kind="data", name=printable(name), status="different", detail=detail
            )
        if absent := [printable(name) for name in own if not lacking[name]]:
            detail = f"{len(absent)} file(s) were not found, such as {absent[0]}"
            yield Row(step=step, kind="data", name=absent[0], status="not checked", detail=detail)


def _without_branches(config: Mapping[str, Any], branches: set[str]) -> dict[str, Any]:
    def kept(settings: Mapping[str, Any] | None) -> dict[str, Any]:
        return {k: v for k, v in (settings or {}).items() if k.partition(".")[0] not in branches}

    variants = config.get("variants") or {}
    if isinstance(variants, list):
        return kept(config) | {"variants": list(map(kept, variants))}
    return kept(config) | {"variants": {name: kept(each) for name, each in variants.items()}}


def _resources(runs: Runs) -> dict[str, Any]:
    """Returns each branch's recorded number of devices, where this machine has as many."""
    resources = {}
    for branch, step in zip(BRANCHES, ("pretrain", "pretrain_encoder", "stage3"), strict=True):
        made = next(iter(runs.values())).get(step)
        if used := made and made.manifest.hardware:
            available = len(visible_gpus()) if used.gpu else usable_cores()
            resources[branch] = {
                "devices": used.devices if used.devices <= available else 1,
                "accelerator": "auto" if used.gpu else "cpu",
            }
    return {"resources": resources}


def _rerun(config: dict[str, Any], runs: Runs, result: Reproduction, threads: int | None) -> None:
    unpacked = Path(UNPACKED).resolve()
    packed_store, store = Store(unpacked / RESULTS), Store(Path(config["results"]))
    if not result.full:  # What it finds depends on this machine, so nothing earlier may stand.
        shutil.rmtree(CHECK, ignore_errors=True)
    for name in HUB_RECORDS:
        if record := packed_store.read(name):
            store.write(name, record)
    plan = Plan(config, [Path(CONFIG)], usable_cores())
    with ExitStack() as held:
        set_environment(plan)
        start(plan, {}, held)
        steps = [(g.run, node) for g in plan.graphs for node in g.steps.values()]
        steps = [(run, node) for run, node in steps if not (node.shards or node.rehearses)]
        packed = {n.key: runs[run][n.name] for run, n in steps if n.name in runs.get(run, {})}
        (rerun := Rerun(plan, packed, unpacked / IMAGES, result.full, threads)).run()
        for job in plan.jobs.values() if result.full else ():
            for path, part in plan.places.get(job.node.key, {}).items():
                if made := plan.store.find(job.node):
                    show(plan.store, made, part, path)
    sums = (packed_store.read(STUDY) or {})["array_sums"]
    comparer = Comparer(rerun, {unpacked / at: each for at, each in sums.items()})
    result.rows += (row for run, node in steps for row in comparer.rows(run, node))
    result.machines = list(comparer.differences)


def reproduce_pack(
    pack: Pack,
    out: Path,
    data: Sequence[Path],
    make_study: Callable[[Path], None],
    *,
    full: bool,
    threads: int | None,
    containers: bool | None,
) -> Reproduction:
    """The pack must have been verified. `make_study` puts the installed workflow into a folder."""
    record, folders = _unpack(pack, out, make_study), [each.absolute() for each in data]
    with chdir(out):
        runs = _packed_runs(Path(UNPACKED).resolve())
        rows = list(_gather(record, [Path(UNPACKED, DATA), *folders]))
        result = Reproduction(full=full, rows=rows, code=list(_code_differences(pack, runs)))
        lacking = {row.step.partition(".")[0] for row in rows}
        config = _without_branches(read_config(Path(CONFIG)), lacking)
        config = merged(_resources(runs), config) | {"results": RESULTS if full else CHECK}
        config |= {} if containers is None else {"containers": containers}
        if config.keys() & set(BRANCHES):
            _rerun(config, runs, result, threads)
        compared = {(row.run, row.step) for row in result.rows}
        cause = "its data is lacking" if lacking else "the installed surefoot has no such step"
        for run, made in runs.items():
            for step in (step for step in made if (run, step) not in compared):
                result.rows += unchecked(run, step, made[step], cause)
        result.conclude()
        write_json(Path(TABLE), result.model_dump(mode="json"))
    return result
