"""Writes `7a8df68.tar.xz` beside this file, with the release whose studies it holds.

In a copy of that release (`git archive 7a8df68`): `./run dev python /path/to/this.py`.
"""

import json
import os
import shutil
import signal
import subprocess
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml
from surefoot.config.keys import merged

from surefoot import ROOT
from surefoot.config.sections.dataset import CaptureSettings
from surefoot.config.sections.motion import Stages
from surefoot.demo.mocap import write_takes
from surefoot.demo.text import write_stories
from surefoot.mocap.importing.capture import read_capture

XLNET = {
    "preset": "demo",
    "corpus": {"files": ["text/"], "held_out_files": ["text/b.txt"]},
    "tokenizer": {"vocab_size": 80},
    "records": {"batch_size": 2, "seq_len": 32},
    "model": {"n_layer": 1, "d_model": 8, "n_head": 2, "d_inner": 8},
    "train": {"steps": 10, "mem_len": 8, "decay_method": "wsd", "warmup_steps": 2},
}
FINETUNE = {"table": "table.tsv", "steps": 2, "max_len": 16, "repeats": 2}
FEW = {"steps": 2, "batch_size": 2}
MOTION = {
    "preset": "demo",
    "recipe": "original",
    "dataset": {
        "sources": [{"path": "mocap", "captions": "mocap/captions.tsv"}],
        "min_frames": 8,
        "mirror": False,
    },
    "evaluator": {f"{part}_width": 2 for part in ("movement", "text", "motion", "embedding")}
    | {"movement": FEW, "matching": FEW, "word_vectors": {"width": 2}},
    "vae": FEW | {"width": 4, "heads": 1, "latent_width": 2, "frames_per_latent": 4},
    "text_model": FEW | {"width": 4, "heads": 1, "vocab_size": 100},
    "model": {"head_width": 4, "head_blocks": 1},
    "stages": dict.fromkeys(Stages.model_fields, FEW),
    "scoring": {"replications": 2, "multimodality": "none"},
}
VAE = "results/motion/vae/manifest.json"


def write_text(folder, scratch):
    write_stories(scratch / "stories.txt")
    stories = (scratch / "stories.txt").read_text().split("\n\n")
    (folder / "text").mkdir()
    (folder / "text/a.txt").write_text(text := "\n\n".join(stories[:6]) + "\n")
    (folder / "text/b.txt").write_text("\n\n".join(stories[6:8]) + "\n")
    lines = sorted(set(text.splitlines()) - {""})[:30]
    lines = [" ".join(line.split()[::-1]) for line in lines]  # Pretraining must not have seen them.
    rows = [f"{line}\t{'odd' if n % 2 else 'even'}\n" for n, line in enumerate(lines)]
    (folder / "table.tsv").write_text("".join(["text\tlabel\n", *rows]))


def write_mocap(folder, scratch, count):
    write_takes(scratch, takes_of_each=1)
    (folder / "mocap").mkdir(exist_ok=True)
    takes = sorted(scratch.glob("*.bvh"))[:count]
    for take in takes:
        joints = read_capture(take, CaptureSettings()).joints[20:33]
        np.save(folder / "mocap" / take.stem, joints.astype(np.float32))
    header, *rows = (scratch / "captions.tsv").read_text().splitlines(keepends=True)
    kept = [row for row in rows if row.startswith(tuple(take.stem for take in takes))]
    (folder / "mocap/captions.tsv").write_text("".join([header, *kept]))


def start(folder, config, *targets, **variables):
    threads = {"resources": {"xlnet": {"threads": 1}}}
    (folder / "study.yaml").write_text(yaml.safe_dump(config | threads))
    command = [ROOT / "run", "snakemake", *targets, "--cores=1", "--configfile=study.yaml"]
    return subprocess.Popen(command, cwd=folder, env=os.environ | variables, start_new_session=True)


def run(folder, config, *targets, **variables):
    assert start(folder, config, *targets, **variables).wait() == 0


def finished(folder, scratch):
    """Its dataset inherits a draw that equals a fresh one."""
    write_text(folder, scratch)
    write_mocap(folder, scratch, 12)
    run(folder, {"motion": merged(MOTION, {"dataset": {"min_frames": 9}})}, "motion_dataset")
    run(folder, {"xlnet": XLNET | {"finetune": FINETUNE}, "motion": MOTION})


def unfinished(folder, scratch):
    """It is killed while it fine-tunes a baseline."""
    write_text(folder, scratch)
    finetune = FINETUNE | {"steps": 300, "save_steps": 100, "rate_factors": [[1, 1]]}
    xlnet = XLNET | {"corpus": {"files": ["text/"]}, "finetune": finetune}
    running = start(folder, {"xlnet": xlnet})
    while not list(folder.glob("results/store/finetune/.*.resume/finetune_baseline_*/step-*")):
        assert running.poll() is None
        time.sleep(0.002)
    os.killpg(running.pid, signal.SIGKILL)
    running.wait()


def inherited(folder, scratch):
    """Its dataset inherits a draw that differs from a fresh one."""
    write_mocap(folder, scratch, 6)
    run(folder, {"motion": MOTION}, "motion_dataset")
    write_mocap(folder, scratch, 20)
    run(folder, {"motion": MOTION}, VAE)


def leaky(folder, scratch):
    """It has trained on a copy of its held-out file."""
    write_text(folder, scratch)
    shutil.copy(folder / "text/b.txt", folder / "b.txt")
    run(folder, {"xlnet": merged(XLNET, {"corpus": {"held_out_files": ["b.txt"]}})}, "xlnet")
    run(folder, {"xlnet": XLNET}, "xlnet")


def stale(folder, scratch):
    """Its export is that of weights which have since been trained again."""
    write_text(folder, scratch)
    run(folder, config := {"xlnet": XLNET | {"corpus": {"files": ["text/"]}}})
    for name in ("store/pretrain", "xlnet/model"):
        shutil.rmtree(folder / "results" / name)
    run(folder, config, ATEN_CPU_CAPABILITY="default")


def brought(folder, scratch):
    """It trains on the records of another study, which lies within it."""
    (first := folder / "first").mkdir()
    write_text(first, scratch)
    run(first, {"xlnet": XLNET}, "records")
    paths = {name: {"path": f"first/results/xlnet/{name}"} for name in ("records", "tokenizer")}
    run(folder, {"xlnet": {name: XLNET[name] for name in ("preset", "model", "train")} | paths})


def portable(member):
    """Leaves out the logs, which name this machine."""
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return None if Path(member.name).name in (".snakemake", "logs") else member


def write(make, archive):
    with tempfile.TemporaryDirectory() as study, tempfile.TemporaryDirectory() as scratch:
        make(folder := Path(study), Path(scratch))
        for path in folder.rglob(".*.state.json"):
            path.write_text(json.dumps(json.loads(path.read_text()) | {"host": None}))
        archive.inodes.clear()  # The last study's are free again, and would pass for links.
        archive.add(folder, make.__name__, filter=portable)


if __name__ == "__main__":
    with tarfile.open(Path(__file__).with_name("7a8df68.tar.xz"), "w:xz") as archive:
        for make in (finished, unfinished, inherited, leaky, stale, brought):
            write(make, archive)
