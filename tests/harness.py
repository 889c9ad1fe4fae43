"""Runs real steps and the real workflow for the tests."""

import copy
import importlib
import json
import os
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import yaml

from surefoot import ROOT
from surefoot.artifacts.job import Job, Machine
from surefoot.artifacts.manifest import Artifact
from surefoot.config.keys import merged
from surefoot.config.motion import Stages
from surefoot.config.resolve import resolve
from surefoot.errors import UserError
from surefoot.images.environments import Environment
from surefoot.workflow.plan import recipe
from surefoot.workflow.runtime import step_variables

PATIENCE = 600  # seconds, after which a test takes something to hang
NEED_TENSORFLOW = ("text.write_records", "text.verify_records", "text.read_checkpoint", "verify")
TINY_XLNET = {
    "preset": "demo",
    "tokenizer": {"vocab_size": 120},
    "records": {"batch_size": 4, "seq_len": 32},
    "model": {"n_layer": 2, "d_model": 16, "n_head": 2, "d_inner": 16},
    "train": {"steps": 6, "save_steps": 3, "mem_len": 24},
}
TINY_MOTION = {
    "preset": "demo",
    "evaluator": {"movement": {"steps": 3}, "matching": {"steps": 3}},
    "vae": {"steps": 3, "width": 32},
    "text_model": {"steps": 3, "width": 32},
    "stages": {
        name: {"steps": 3, "batch_size": 8}
        for name in ("stage1", "stage2_align", "stage2_instruct", "stage3")
    },
    "scoring": {"replications": 2},
}


@cache
def tensorflow_worker():
    """TensorFlow cannot share a process with PyTorch, so its steps run in one of their own."""
    data = Environment("data")
    data.install()
    return subprocess.Popen(
        [data.python, Path(__file__).with_name("tensorflow_worker.py")],
        env=os.environ | step_variables(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def run_step(step, out, recipe, machine=None, **inputs):
    """Raises `UserError` as the step does, and returns its folder."""
    if step in NEED_TENSORFLOW:
        worker = tensorflow_worker()
        request = json.dumps([step, out, recipe.model_dump(), inputs], default=str)
        print(request, file=worker.stdin, flush=True)
        if error := json.loads(worker.stdout.readline()):
            raise UserError(error)
    else:
        job = Job(step, recipe, out, machine or Machine())
        importlib.import_module(f"surefoot.steps.{step}").run(job, **inputs)
    return out


class TextBranch:
    """The steps of the text branch, one by one and without Snakemake."""

    def __init__(self, folder, text, **changes):
        self.folder = folder
        config = merged(TINY_XLNET, {"corpus": {"files": [str(text)]}} | changes)
        self.settings = resolve({"xlnet": config}).xlnet

    def make_tokenizer(self):
        settings = self.settings
        self.corpus = run_step(
            "text.corpus", self.folder / "corpus", recipe(1, corpus=settings.corpus)
        )
        wanted = recipe(
            1, tokenizer=settings.tokenizer, key="xlnet.tokenizer.vocab_size", exact=True
        )
        self.tokenizer = run_step(
            "text.tokenizer", self.folder / "tokenizer", wanted, corpus=self.corpus
        )
        return self

    def make_records(self, shards=1):
        self.make_tokenizer()
        wanted = recipe(1, records=self.settings.records)

        def each_shard(step, recipe, **inputs):
            inputs |= {"tokenizer": self.tokenizer, "shards": shards}
            return [
                run_step(step, self.folder / f"{step}{n}", recipe, shard=n, **inputs)
                for n in range(shards)
            ]

        eod = recipe(1, use_eod=self.settings.records.use_eod)
        encoded = each_shard("text.encode", eod, corpus=self.corpus)
        written = each_shard("text.write_records", wanted, encoded=encoded)
        inputs = {"written": written, "corpus": self.corpus, "tokenizer": self.tokenizer}
        self.records = run_step("text.gather_records", self.folder / "records", wanted, **inputs)
        self.index = verify_records(self.folder / "index", self.records, self.tokenizer)
        return self

    def with_model(self, **shape):
        other = copy.copy(self)
        other.settings = self.settings.model_copy(
            update={"model": self.settings.model.model_copy(update=shape)}
        )
        return other

    def pretrain_recipe(self, seed=0, **train):
        return recipe(
            1,
            seed,
            model=self.settings.model.shape,
            train=self.settings.train.model_dump() | train,
        )

    def pretrain(self, out, machine=None, **changes):
        inputs = {"records": self.records, "index": self.index}
        return Artifact.open(
            run_step("text.pretrain", out, self.pretrain_recipe(**changes), machine, **inputs)
        )


def verify_records(out, records, tokenizer):
    return run_step("text.verify_records", out, recipe(1), records=records, tokenizer=tokenizer)


def build_dataset(folder, sources, shards=1, **changes):
    sources = [
        source
        if isinstance(source, dict)
        else {"path": str(source), "captions": f"{source}/captions.tsv"}
        for source in sources
    ]
    wanted = recipe(
        1, dataset=resolve({"motion": {"dataset": {"sources": sources, **changes}}}).motion.dataset
    )
    imported = [
        run_step("motion.import_mocap", folder / f"imported{n}", wanted, shard=n, shards=shards)
        for n in range(shards)
    ]
    return run_step("motion.dataset", folder / "dataset", wanted, imported=imported)


def verify_dataset(out, dataset, min_frames=20):
    return run_step("motion.verify_dataset", out, recipe(1, min_frames=min_frames), dataset=dataset)


class MotionBranch:
    """What the stages start from, trained for a few steps without Snakemake."""

    def __init__(self, folder, samples, **changes):
        self.folder, self.samples = folder, samples
        self.settings = motion = resolve({"motion": merged(TINY_MOTION, changes)}).motion
        data = {"dataset": samples}
        corpus = self._run("motion.caption_corpus", recipe(1), **data)
        pieces = {
            "vocab_size": motion.text_model.vocab_size,
            "uncased": True,
            "character_coverage": 1,
        }
        self.tokenizer = self._run(
            "text.tokenizer", recipe(1, tokenizer=pieces, key="", exact=False), corpus=corpus
        )
        wanted = recipe(1, 0, text_model=motion.text_model)
        self.text_model = self._run("motion.text_model", wanted, start=self.tokenizer, **data)
        self.vae = self._run("motion.vae", recipe(1, 0, vae=motion.vae), **data)
        self.latents = self._run("motion.latents", recipe(1), vae=self.vae, **data)
        self.words = self._run(
            "word_vectors", recipe(1, 0, word_vectors=motion.evaluator.word_vectors), **data
        )
        wanted = recipe(1, 0, evaluator=motion.evaluator)
        self.evaluator = self._run("motion.evaluator", wanted, word_vectors=self.words, **data)
        self.check = self._run(
            "motion.verify_evaluator", recipe(1), evaluator=self.evaluator, **data
        )

    def _run(self, step, recipe, **inputs):
        return run_step(step, self.folder / step, recipe, **inputs)

    def stage_job(self, name, **changes):
        """The recipe and the inputs."""
        stage = getattr(self.settings.stages, name).model_dump() | changes
        inputs = {n: getattr(self, n) for n in ("vae", "latents", "evaluator", "check")}
        inputs |= {"start": self.text_model, "dataset": self.samples}
        return recipe(1, 0, stage=stage, model=self.settings.model.head), inputs

    def stage(self, out, name, machine=None, inputs=None, **changes):
        wanted, usual = self.stage_job(name, **changes)
        return Artifact.open(
            run_step("motion.stage", out, wanted, machine, **usual | (inputs or {}))
        )

    def all_stages(self, folder):
        trained, start = {}, self.text_model
        for name, guidance in zip(Stages.model_fields, (3, 1, 1, [2, 7.5]), strict=True):
            trained[name] = self.stage(
                folder / name, name, inputs={"start": start}, guidance=guidance
            )
            start = trained[name].folder
        return trained


def surefoot(*arguments, cwd=None):
    command = [ROOT / "run", "surefoot", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def step_command(step, out, recipe, *options, **inputs):
    words = ["python", "-m", "surefoot.steps", step, recipe.model_dump_json(), out, *options]
    return [*map(str, words), *(f"--{name}={path}" for name, path in inputs.items())]


@dataclass
class Study:
    """A folder in which a user runs `./run snakemake`."""

    folder: Path

    @property
    def results(self):
        return self.folder / "results"

    def configure(self, **config):
        self.folder.mkdir(exist_ok=True)
        (self.folder / "study.yaml").write_text(yaml.safe_dump(config))
        return self

    def command(self, *arguments):
        return [ROOT / "run", "snakemake", *arguments, "--cores=2", "--configfile=study.yaml"]

    def attempt(self, *arguments, under=(), **variables):
        """Returns the exit status, and all that appeared on the screen."""
        done = subprocess.run(
            [*under, *self.command(*arguments)],
            cwd=self.folder,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        return done.returncode, done.stdout

    def run(self, *arguments):
        status, screen = self.attempt(*arguments)
        assert status == 0, screen
        return screen

    def planned(self, *arguments):
        """The rules that would run."""
        lines = self.run("--dry-run", *arguments).splitlines()
        names = {
            line.split()[1].rstrip(":")
            for line in lines
            if line.startswith(("rule ", "localrule "))
        }
        return names - {"all"}

    def read(self, name):
        return json.loads((self.results / name).read_text())


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def losses_of(artifact):
    return [loss for _, loss in json.loads(artifact.file("history.json").read_text())["losses"]]
