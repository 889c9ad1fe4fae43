"""Runs real steps and the real workflow for the tests."""

import copy
import importlib
import json
import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import yaml

from surefoot import ROOT
from surefoot.artifacts import Artifact, Job, Machine
from surefoot.artifacts.manifest import step_config
from surefoot.config.dotted import merged
from surefoot.config.resolve import resolve
from surefoot.config.sections.motion import Stages
from surefoot.errors import UserError
from surefoot.files.tables import stream_table, tidy_rows
from surefoot.graph.context import Context
from surefoot.graph.node import with_ancestors
from surefoot.images.environments import Environment
from surefoot.store.store import Store
from surefoot.workflow.graph import graph_of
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
    "recipe": "original",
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


def run_step(step, out, step_config, machine=None, provenance=None, digests=None, **inputs):
    """Raises `UserError` as the step does, and returns its folder."""
    if step in NEED_TENSORFLOW:
        worker = tensorflow_worker()
        request = json.dumps([step, out, step_config.model_dump(), inputs], default=str)
        print(request, file=worker.stdin, flush=True)
        if error := json.loads(worker.stdout.readline()):
            raise UserError(error)
    else:
        job = Job(provenance.name if provenance else step, step_config, out, machine or Machine())
        job.provenance, job.input_digests = provenance, digests
        importlib.import_module(f"surefoot.steps.{step}").run(job, **inputs)
    return out


class Steps:
    """A config's graph, whose steps run one by one into a store, without Snakemake."""

    def __init__(self, folder, config, **context):
        self.study, self.store = resolve(config), Store(folder)
        self.steps = graph_of(Context(self.study, folder / "checksums", **context)).steps

    def make(self, name):
        """Runs the step and all that it reads, and returns its folder."""
        for node in with_ancestors([self.steps[name]]):
            for shard, out in enumerate([] if self.store.has(node) else self.store.folders(node)):
                arguments = self.store.arguments(node, shard)
                made = node.provenance, self.store.input_digests(node)
                run_step(node.module, out, node.config, None, *made, **arguments)
        return self.store.folders(self.steps[name])[0]

    def job(self, name, section, **changes):
        """The step's config, with `changes` to one of its sections, and its inputs."""
        wanted = self.steps[name].config
        wanted.settings[section] |= changes
        return wanted, self.store.arguments(self.steps[name])


class TextBranch(Steps):
    def __init__(self, folder, text, **changes):
        self.folder = folder
        self.config = {"xlnet": merged(TINY_XLNET, {"corpus": {"files": [str(text)]}} | changes)}
        super().__init__(folder, self.config)
        self.settings = self.study.xlnet

    def make_tokenizer(self):
        self.corpus, self.tokenizer = self.make("corpus"), self.make("tokenizer")
        return self

    def make_records(self, shards=1):
        super().__init__(self.folder, self.config | {"resources": {"xlnet": {"shards": shards}}})
        self.records, self.index = self.make("records"), self.make("verify_records")
        return self.make_tokenizer()

    def with_model(self, **shape):
        other = copy.copy(self)
        Steps.__init__(other, self.folder, merged(self.config, {"xlnet": {"model": shape}}))
        other.settings = other.study.xlnet
        return other

    def pretrain_config(self, seed=0, **train):
        return self.job("pretrain", "train", **train)[0].model_copy(update={"seed": seed})

    def pretrain(self, out, machine=None, **changes):
        wanted = self.pretrain_config(**changes)
        inputs = {"records": self.records, "index": self.index}
        return Artifact.open(run_step("text.pretrain", out, wanted, machine, **inputs))


def verify_records(out, records, tokenizer):
    return run_step(
        "text.verify_records", out, step_config(1), records=records, tokenizer=tokenizer
    )


def build_dataset(folder, sources, shards=1, **changes):
    sources = [
        source
        if isinstance(source, dict)
        else {"path": str(source), "captions": f"{source}/captions.tsv"}
        for source in sources
    ]
    config = {"motion": {"preset": "small", "dataset": {"sources": sources, **changes}}}
    return Steps(folder, config | {"resources": {"motion": {"shards": shards}}}).make("dataset")


def verify_dataset(out, dataset, min_frames=20):
    return run_step(
        "motion.verify_dataset", out, step_config(1, min_frames=min_frames), dataset=dataset
    )


class MotionBranch(Steps):
    """What the stages start from, trained for a few steps on these verified samples."""

    def __init__(self, folder, samples, **changes):
        super().__init__(folder, {"motion": merged(TINY_MOTION, changes)})
        self.folder, self.samples, self.settings = folder, samples, self.study.motion
        for node in with_ancestors([self.steps["verify_dataset"]]):
            node.shards, self.store.elsewhere[node.key] = 0, samples
        self.tokenizer, self.text_model = self.make("caption_tokenizer"), self.make("text_model")
        self.vae, self.latents = self.make("vae"), self.make("latents")
        self.words, self.evaluator = self.make("word_vectors"), self.make("evaluator")
        self.check = self.make("verify_evaluator")

    def stage_job(self, name, **changes):
        """The config and the inputs, with the text model as the start."""
        wanted, inputs = self.job(name, "stage", **changes)
        return wanted, inputs | {"start": self.text_model}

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


def surefoot(*arguments, cwd=None, **variables):
    command = [ROOT / "run", "surefoot", *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True, check=False
    )


def step_command(step, out, step_config, *options, **inputs):
    words = ["python", "-m", "surefoot.steps", step, step_config.model_dump_json(), out, *options]
    return [*map(str, words), *(f"--{name}={path}" for name, path in inputs.items())]


def heed_ctrl_c():
    """A shell starts its background jobs, and so perhaps these tests, with SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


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
        return [ROOT / "run", "snakemake", "--cores=2", *arguments, "--configfile=study.yaml"]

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

    def run(self, *arguments, **variables):
        status, screen = self.attempt(*arguments, **variables)
        assert status == 0, screen
        return screen

    def planned(self, *arguments):
        """The rules of the steps that would run."""
        lines = self.run("--dry-run", "--printshellcmds", *arguments).splitlines()
        names = {
            line.split()[1].rstrip(":")
            for line in lines
            if line.startswith(("rule ", "localrule "))
        }
        return names - {"all", "image", "check_disk", "publish", "public_file", *arguments}

    def start(self, *arguments):
        """Returns the running workflow, whose jobs are in its process group."""
        with (self.folder / "screen.txt").open("w") as screen:
            return subprocess.Popen(
                self.command(*arguments), cwd=self.folder, stdout=screen, stderr=screen,
                start_new_session=True, preexec_fn=heed_ctrl_c,
            )  # fmt: skip

    @contextmanager
    def stopped(self, ending, when, *arguments):
        """Starts a run, waits until `when()` holds, and sends it the signal `ending` afterwards."""
        run, deadline = self.start(*arguments), time.monotonic() + PATIENCE
        try:
            while not when():
                assert run.poll() is None, (self.folder / "screen.txt").read_text()
                assert time.monotonic() < deadline
                time.sleep(0.02)
            os.killpg(run.pid, signal.SIGSTOP)
            yield
        finally:
            if run.poll() is None:
                os.killpg(run.pid, signal.SIGCONT)
                os.killpg(run.pid, ending)
        run.wait(PATIENCE)
        self.screen = (self.folder / "screen.txt").read_text()

    def checkpoints(self):
        return set(self.results.glob("store/*/.*.resume/*/step-*"))

    def surefoot(self, *arguments):
        done = surefoot(*arguments, cwd=self.folder)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def status(self):
        return json.loads(self.surefoot("status", "--json"))

    def read(self, name):
        return json.loads((self.results / name).read_text())


def jobs_in(screen):
    """The names of the jobs that a run has finished."""
    return set(re.findall(r"^\[\d+/\d+] (\S+): done", screen, re.MULTILINE))


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def losses_of(artifact):
    return [loss for _, loss in json.loads(artifact.file("history.json").read_text())["losses"]]


def read_table(*arguments, **options):
    """Reads all rows at once, with tidy white space, as the product's readers do."""
    table = stream_table(*arguments, **options)
    return replace(table, rows=list(tidy_rows(table)))
