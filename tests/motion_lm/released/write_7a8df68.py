"""Writes `7a8df68.tar.xz` beside this file: a model and an evaluator with a text encoder.

In a copy of that release (`git archive 7a8df68`): `./run dev python /path/to/this.py`.
"""

import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

from surefoot import ROOT

sys.path.insert(0, str(ROOT / "tests"))

from surefoot.mocap.captions import Annotation

from harness import Steps
from surefoot.artifacts.manifest import Artifact
from surefoot.config.sections.motion import Stages
from surefoot.demo.mocap import write_takes
from surefoot.evaluator.contrastive import ContrastiveEvaluator
from surefoot.motion_lm.model import MotionModel
from surefoot.selftest.text_encoder import write_text_encoder

PROMPTS = ["a person raises the left arm slowly, then walks forward", "someone waves"]
FEW = {"steps": 20, "batch_size": 4}

with tempfile.TemporaryDirectory() as name:
    (takes := Path(name, "takes")).mkdir()
    write_takes(takes, takes_of_each=1)
    captions = (takes / "captions.tsv").read_text().splitlines()
    encoder = {"text_encoder": {"path": str(write_text_encoder(Path(name, "encoder"), captions))}}
    motion = {
        "dataset": {"sources": [{"path": str(takes), "captions": str(takes / "captions.tsv")}]},
        "evaluator": encoder | {"contrastive": FEW | {"width": 4, "embedding_width": 4}},
        "vae": FEW | {"width": 4, "heads": 1, "latent_width": 2},
        "text_model": FEW | {"width": 4, "heads": 1, "vocab_size": 100},
        "model": encoder | {"head_width": 8, "head_blocks": 1},
        "stages": dict.fromkeys(Stages.model_fields, FEW),
    }
    steps = Steps(Path(name, "store"), {"motion": motion})
    model, evaluator = steps.make("stage3"), steps.make("evaluator")
    made = MotionModel.of(Artifact.open(model)).generate(
        PROMPTS, [24, 24], np.random.default_rng(0)
    )
    texts = ContrastiveEvaluator.of(Artifact.open(evaluator)).embed_texts(
        list(map(Annotation.of, PROMPTS))
    )
    np.savez(answers := Path(name, "answers.npz"), prompts=PROMPTS, motions=list(made), texts=texts)
    with tarfile.open(Path(__file__).with_name("7a8df68.tar.xz"), "w:xz") as archive:
        for own, path in (("model", model), ("evaluator", evaluator), ("answers.npz", answers)):
            archive.add(path, own, filter=lambda each: each.replace(uname="", gname="", deep=False))
