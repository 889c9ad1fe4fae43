"""Whatever a study has been through, it ends with the bytes of a fresh one."""

import os
import random
import re
import shutil
import signal
import subprocess

import pytest
import yaml

from harness import PATIENCE, TINY_MOTION, Study, contents, jobs_in
from small_study import MODEL, configure, model_of
from surefoot.store.store import Store

TARGETS = "xlnet", "motion_dataset"
CHOICES = {
    "train__learning_rate": [0.001],
    "train__steps": [60, 150],
    "text": [1],
    "takes": [20],
    "min_frames": [21, 22],
}
HARMS = "truncate", "remove", "half-copy", "edit"


def write(study, edits, stories, takes):
    configure(study, **{key: value for key, value in edits.items() if "__" in key})
    config = yaml.safe_load((study.folder / "study.yaml").read_text())
    sources = [{"path": str(takes), "captions": "captions.tsv"}]
    dataset = {"sources": sources, "min_frames": edits["min_frames"]}
    study.configure(**config, motion=TINY_MOTION | {"dataset": dataset})
    (study.folder / "text").mkdir(exist_ok=True)
    text = stories.read_text()
    (study.folder / "text/stories.txt").write_text(
        [text, text.replace("the", "eht")][edits["text"]]
    )
    rows = (takes / "captions.tsv").read_text().splitlines(keepends=True)
    (study.folder / "captions.tsv").write_text("".join(rows[: 1 + edits["takes"]]))
    return study


def harm(study, how, rng):
    """Harms a public result, or a stored one: one of the present config, if that has any."""
    stored = sorted(path.parent for path in study.results.glob("store/*/*/manifest.json"))
    keys = {step["key"] for step in study.status()["steps"]}
    folders = [folder for folder in stored if folder.name in keys] or stored
    if how == "edit":
        folders = [study.results / name for name in ("xlnet/model", "motion/dataset")]
    folder = rng.choice(folders)
    files = sorted(p for p in folder.rglob("[!.]*") if p.is_file() and p.stat().st_size)
    if how == "half-copy":
        files = [folder / "manifest.json", *rng.sample(files, len(files) // 2)]
    for path in files if how == "half-copy" else [rng.choice(files)]:
        if how in ("truncate", "edit"):
            path.chmod(0o644)
            os.truncate(path, path.stat().st_size // 2)
        else:
            path.unlink(missing_ok=True)


def run(study, *options):
    """Runs the study, and takes the way out that it names for a model without a sound copy."""
    status, screen = study.attempt(*TARGETS, *options)
    if status and (named := re.search(r"Or delete (\S+), and the next run trains", screen)):
        shutil.rmtree(study.folder / named[1])
        status, screen = study.attempt(*TARGETS, *options)
    assert (status, "Traceback" in screen) == (0, False), screen


def digests(study):
    return {each.digest for each in Store(study.results).artifacts()}


def public_bytes(study):
    """Leaves out what an edit or a kill has left, and the revision, which a commit changes."""
    return {
        f"{branch}/{name}": re.sub(rb'"revision": .*', b"", data)
        for branch in ("xlnet", "motion")
        for name, data in contents(study.results / branch).items()
        if ".bak" not in name and not name.startswith(".")
    }


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 7))]
)
def test_any_sequence_of_edits_kills_damage_forcing_and_cleaning_ends_as_a_fresh_run(
    tmp_path, stories, takes, seed
):
    rng, history = random.Random(seed), [{"text": 0, "takes": 8, "min_frames": 20}]
    run(study := write(Study(tmp_path / "study"), history[0], stories, takes))
    moves = [*CHOICES, *HARMS, "undo", "forget", "clean", "force", "run", "run"]
    moves += [signal.SIGINT, signal.SIGKILL]
    for move in rng.sample(moves, len(moves)):
        before = digests(study)
        if move in CHOICES:
            history.append(history[-1] | {move: rng.choice(CHOICES[move])})
        elif move == "undo":
            history.append(rng.choice(history))
        elif move == "forget":
            shutil.rmtree(study.folder / rng.choice([".snakemake", "results/work"]))
        write(study, history[-1], stories, takes)
        os.utime(study.folder / "text/stories.txt", (rng.randrange(10**9),) * 2)
        if move in HARMS:
            harm(study, move, random.Random(rng.random()))
        elif move == "clean":
            study.surefoot("clean", "--yes")
        elif move in ("run", "force"):
            rule = rng.choice(["pretrain", "encode", "import_mocap", "make_tokenizer"])
            run(study, *(["--forcerun", rule] if move == "force" else []))
            assert (study.planned(*TARGETS), bool(model_of(study))) == (set(), True)
        elif isinstance(move, signal.Signals):
            running = study.start(MODEL, "motion_dataset", *rng.choice([[], ["--forceall"]]))
            try:
                running.wait(rng.uniform(1, 15))
            except subprocess.TimeoutExpired:
                os.killpg(running.pid, move)
                running.wait(PATIENCE)
        if move not in (*HARMS, "clean"):
            assert before <= digests(study), (move, history)
    run(study)
    run(fresh := write(Study(tmp_path / "fresh"), history[-1], stories, takes))
    assert public_bytes(study) == public_bytes(fresh), history


def test_going_back_to_a_dataset_that_was_cleaned_away_gives_it_again(tmp_path, stories, takes):
    study, built = Study(tmp_path / "study"), {}
    for frames in (20, 21, 22):
        edits = {"text": 0, "takes": 8, "min_frames": frames}
        write(study, edits, stories, takes).run("motion_dataset")
        built[frames] = study.read("motion/dataset/manifest.json")["checksums"]
    study.surefoot("clean", "--yes")
    assert "dataset" in jobs_in(
        write(study, edits | {"min_frames": 21}, stories, takes).run("motion_dataset")
    )
    assert study.read("motion/dataset/manifest.json")["checksums"] == built[21]
