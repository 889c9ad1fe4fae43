"""Targets, commands and Python calls, on real input of one size and of ten times that."""

import csv
import json
import lzma
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

import surefoot
from benchmarks.directing import PATHS, WALK, captions
from benchmarks.measuring import measure, show
from benchmarks.memory import TINY
from surefoot.config.dotted import merged
from surefoot.config.sections.motion import Stages

type Timings = Iterator[tuple[str, float]]

SIZES, MOST_GROWTH = (1, 10), 12
RUN = surefoot.ROOT / "run"
TARGETS = {
    "xlnet": ("tokenizer", "records", "xlnet", "all"),
    "encoder": ("encoder", "all"),
    "motion": ("motion_dataset", "motion_evaluator", "motion", "all"),
}
LONG_JOB = 20  # seconds
ENCODER = "distilbert/distilbert-base-uncased"


def _head(source: Path, lines: int, out: Path) -> str:
    """Copies a table's header and its first rows."""
    with source.open("rb") as file:
        out.write_bytes(b"".join(islice(file, 1 + lines)))
    return str(out)


def _novels(data: Path, size: int, out: Path) -> str:
    text = b"\n".join(lzma.decompress(p.read_bytes()) for p in sorted(data.glob("text/bench/*.xz")))
    out.write_bytes(text[: text.index(b"\n", size) + 1])
    return str(out)


def _captures(data: Path, count: int, folder: Path) -> dict[str, str]:
    """Links every few takes into `folder`, beside a table of their captions."""
    takes = sorted(data.glob("humanml3d-cmu/*.bvh"))
    folder.mkdir()
    for take in takes[:: len(takes) // count][:count]:
        (folder / take.name).symlink_to(take)
    with (data / "humanml3d-cmu/captions.tsv").open(encoding="utf-8") as file:
        header, *rows = (row[:4] for row in csv.reader(file, delimiter="\t"))
    with (table := folder.with_suffix(".csv")).open("w", encoding="utf-8", newline="") as file:
        own = (row for row in rows if (folder / f"{row[0]}.bvh").exists())
        csv.writer(file).writerows([header, *own])
    return {"path": str(folder), "captions": str(table)}


def _sections(data: Path, folder: Path, size: int) -> dict[str, dict]:
    """The data and the steps grow with `size`. The trainings are brief, so that the rest shows."""
    rows = _head(data / "tasks/cola.train.csv", 100 * size, folder / "rows.csv")
    pairs = _head(data / "minimal-pairs/blimp.tsv", 10 * size, folder / "pairs.tsv")
    brief = {"steps": 2 * size}
    both = {
        "train": brief,
        "finetune": brief | {"table": rows, "repeats": 2, "rate_factors": [[1, 1]]},
        "minimal_pairs": {"table": pairs},
    }
    motion = {
        "dataset": {"sources": _captures(data, 60 * size, folder / "takes")},
        "vae": brief,
        "stages": dict.fromkeys(Stages.model_fields, brief),
    }
    text, less = (_novels(data, n * size, folder / f"{n}.txt") for n in (1_000_000, 100_000))
    return {
        "xlnet": both | {"corpus": {"files": text}},
        "encoder": both | {"corpus": {"files": less}, "model": {"hub": ENCODER}},
        "motion": merged(TINY, motion),
    }


def study(data: Path, folder: Path, size: int, branch: str) -> Timings:
    """Times each target of a branch, and then the commands that read its study."""
    (inputs := folder / "inputs").mkdir()
    (folder / "study.yaml").write_text(json.dumps({branch: _sections(data, inputs, size)[branch]}))
    options = "--cores=all", "--configfile=study.yaml"
    measure(RUN, "snakemake", "prepare", *options, folder=folder)
    for target in TARGETS[branch]:
        cost = measure(RUN, "snakemake", target, *options, folder=folder)
        for job, number, unit in re.findall(r"] (\w+): done in ([\d.]+) (s|min)", cost.screen):
            if unit == "min" or float(number) >= LONG_JOB:
                show(f"  the job {job}, at size {size}", f"{number} {unit}")
        yield f"target {target}", cost.seconds
    commands = {
        "status": ["status"],
        "clean": ["clean"],
        "report": ["report", "results", "--out=report.html"],
        "verify": ["verify", "results"],
        "pack": ["pack", "results", "--out=study.zip"],
        "verify a pack": ["verify", "study.zip"],
        "reproduce": ["reproduce", "study.zip", "--out=again", f"--data={inputs}"],
        "compare": ["compare", "results", "twin"],
    }
    if branch != "motion":
        rows = _head(data / "tasks/cola.train.csv", 200 * size, folder / "new.csv")
        commands["predict"] = [
            "predict",
            f"results/{branch}/finetune/classifier",
            rows,
            "--out=a.csv",
        ]
    for name, words in commands.items():
        if name == "compare":  # A new link makes `status` read a file again, so it comes late.
            shutil.copytree(
                folder / "results", folder / "twin", symlinks=True, copy_function=os.link
            )
        yield f"command {name}", measure(RUN, "surefoot", *words, folder=folder).seconds


def motions(data: Path, folder: Path, size: int, model: Path) -> Timings:
    """Times what a motion model does, by its commands and from Python."""
    texts, rig = captions(data, "val")[: 3 * size], data / "rigs/mesh2motion_human.glb"
    parts, way = [(text, 5) for text in texts], PATHS["figure of eight"] * size
    clips = Path(_captures(data, 3 * size, folder / "clips")["path"])
    (folder / "prompts.txt").write_text("\n".join(texts), encoding="utf-8")
    for name, rows in {"scene": [("text", "seconds"), *parts], "path": ["xz", *way]}.items():
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)
    commands = {
        "prompts": ["--prompts=prompts.txt"],
        "prompts on a rig": ["--prompts=prompts.txt", f"--rig={rig}", "--format=glb"],
        "loops": [f"--text={WALK}", "--loop", f"--count={size}"],
        "a timeline": ["--timeline=scene.csv"],
        "a path": [f"--text={WALK}", "--path=path.csv"],
    }
    for name, words in commands.items():
        cost = measure(RUN, "surefoot", "generate", model, *words, "--out=made", folder=folder)
        yield f"command generate, {name}", cost.seconds
    yield "command caption", measure(RUN, "surefoot", "caption", model, clips).seconds

    trained, files = surefoot.load_motion_model(model, "cpu"), sorted(clips.iterdir())
    scene = trained.timeline(parts)
    calls: dict[str, Callable[[], object]] = {
        "generate": lambda: list(map(trained.generate, texts)),
        "loop": lambda: [trained.loop(WALK, seed=n) for n in range(size)],
        "timeline": partial(trained.timeline, parts),
        "generate on a path": partial(trained.generate, WALK, path=way),
        "extend": partial(trained.extend, scene, text=WALK),
        "between": partial(trained.between, scene, scene[::-1], text=WALK),
        "edit": partial(trained.edit, scene, 2, 5, WALK),
        "caption": partial(trained.caption, np.asarray(scene)),
        "read": lambda: list(map(trained.read, files)),
        "save on a rig": partial(trained.save, scene, folder / "scene.glb", rig=rig),
    } | {
        f"save as {kind}": partial(trained.save, scene, folder / f"scene.{kind}")
        for kind in ("bvh", "gif")
    }
    for name, call in calls.items():
        started = time.perf_counter()
        call()
        yield f"Python {name}", time.perf_counter() - started


def at_both_sizes(
    timings: Callable[..., Timings], data: Path, folder: Path, **more: object
) -> None:
    """Runs the two sizes in turns, so that each feature's times are taken side by side."""
    for size in SIZES:
        (folder / str(size)).mkdir(parents=True)
    runs = (timings(data, folder / str(size), size, **more) for size in SIZES)
    for (name, small), (_, large) in zip(*runs, strict=True):
        growth = f"{large / small:.1f} times" + (
            "" if large <= MOST_GROWTH * small else ": TOO MUCH"
        )
        show(name, f"{small:.2f} s, then {large:.2f} s: {growth}")


def run_studies(data: Path, folder: Path, *, branch: str | None) -> None:
    for name in [branch] if branch else TARGETS:
        at_both_sizes(study, data, folder / name, branch=name)
        shutil.rmtree(folder / name)


run_motions = partial(at_both_sizes, motions)
