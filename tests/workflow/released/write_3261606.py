"""Writes `3261606.tar.xz` beside this file, with the release whose studies it holds.

In a copy of release 0.1.0 (`git archive 3261606`): `./run dev python /path/to/this.py`.
"""

import os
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
from surefoot.config.sections.motion import CaptureSettings, Stages
from surefoot.demo.mocap import write_takes
from surefoot.demo.text import write_stories
from surefoot.mocap.importing.capture import read_capture

XLNET = {
    "preset": "demo",
    "corpus": {"files": ["text/"], "held_out": 0.2},
    "tokenizer": {"vocab_size": 80},
    "records": {"batch_size": 2, "seq_len": 32},
    "model": {"n_layer": 1, "d_model": 8, "n_head": 2, "d_inner": 8},
    "train": {"steps": 6, "save_steps": 3, "mem_len": 8},
}
FEW = {"steps": 2, "batch_size": 2}
MOTION = {
    "preset": "demo",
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
STUDIES = {
    "finished": {
        "xlnet": merged(XLNET, {"finetune": {"table": "table.tsv", "steps": 2, "max_len": 16}}),
        "motion": MOTION,
    },
    "variants": {"xlnet": XLNET, "variants": {"usual": {}, "slow": {"xlnet.train.steps": 4}}},
    "unfinished": {"xlnet": merged(XLNET, {"train": {"steps": 300, "save_steps": 100}})},
}


def write_data(folder, config, scratch):
    write_stories(scratch / "stories.txt")
    text = "\n\n".join((scratch / "stories.txt").read_text().split("\n\n")[:6]) + "\n"
    (folder / "text").mkdir()
    (folder / "text/stories.txt").write_text(text)
    if "motion" not in config:
        return
    lines = sorted(set(text.splitlines()) - {""})[:30]
    lines = [" ".join(line.split()[::-1]) for line in lines]  # Pretraining must not have seen them.
    rows = [f"{line}\t{'odd' if n % 2 else 'even'}\n" for n, line in enumerate(lines)]
    (folder / "table.tsv").write_text("".join(["text\tlabel\n", *rows]))
    write_takes(scratch, takes_of_each=1)
    (folder / "mocap").mkdir()
    takes = sorted(scratch.glob("*.bvh"))[::2][:12]
    for take in takes:
        joints = read_capture(take, CaptureSettings()).joints[20:33]
        np.save(folder / "mocap" / take.stem, joints.astype(np.float32))
    header, *rows = (scratch / "captions.tsv").read_text().splitlines(keepends=True)
    kept = [row for row in rows if row.startswith(tuple(take.stem for take in takes))]
    (folder / "mocap/captions.tsv").write_text("".join([header, *kept]))


def portable(member):
    """Leaves out what names this machine: Snakemake's and TensorBoard's files, images' logs."""
    if member.name.endswith(".html"):  # Only a page's title is ever read again.
        member.size = 1024
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return (
        None if Path(member.name).name.startswith((".snakemake", "tensorb", "image_")) else member
    )


def write(name, config, archive):
    with tempfile.TemporaryDirectory() as study, tempfile.TemporaryDirectory() as scratch:
        folder = Path(study)
        write_data(folder, config, Path(scratch))
        threads = {"resources": {"xlnet": {"threads": 1}}}
        (folder / "study.yaml").write_text(yaml.safe_dump(config | threads))
        command = [ROOT / "run", "snakemake", "--cores=1", "--configfile=study.yaml"]
        run = subprocess.Popen(command, cwd=folder, start_new_session=True)
        if name == "unfinished":
            while not list(folder.glob("results/xlnet/.model.resume/*/step-*")):
                assert run.poll() is None
                time.sleep(0.01)
            os.killpg(run.pid, signal.SIGKILL)
        assert bool(run.wait()) == (name == "unfinished")
        archive.add(folder, name, filter=portable)


if __name__ == "__main__":
    with tarfile.open(Path(__file__).with_name("3261606.tar.xz"), "w:xz") as archive:
        for name, config in STUDIES.items():
            write(name, config, archive)
