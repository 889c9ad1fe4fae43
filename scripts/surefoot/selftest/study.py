"""A tiny study on made-up data, whose steps run in this process: every trainer, and the scoring."""

import importlib
import itertools
import sys
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from surefoot.artifacts.job import Job, Machine
from surefoot.artifacts.manifest import Artifact, Recipe
from surefoot.config.keys import merged
from surefoot.config.sections.dataset import DatasetSettings, Source
from surefoot.config.sections.motion import MotionSettings
from surefoot.config.sections.xlnet import FinetuneSettings, XlnetSettings
from surefoot.demo.mocap import write_takes
from surefoot.selftest.records import write_records
from surefoot.text.labelled import LABELLED, Example, Labelled

CPU = Machine()
PAPERS, LANGUAGES = "paper's ", "language's "
TRAINERS = (
    "XLNet", "XLNet without memory", "fine-tuning", "evaluator", "text model", "VAE", "stage",
    f"{PAPERS}VAE", f"{PAPERS}stage",
    f"{LANGUAGES}evaluator", f"{LANGUAGES}VAE", f"{LANGUAGES}stage",
)  # fmt: skip
SCORERS = "latents", "joined clips", "caption states", "scoring"
ROWS = 4
SCHEDULE = {"steps": 4, "save_steps": 4, "warmup_steps": 1}
XLNET = {
    "records": {"seq_len": 64},
    "model": {"n_layer": 2, "d_model": 64, "n_head": 2, "d_inner": 64},
}
MOTION = {
    "evaluator": dict.fromkeys(("movement_width", "text_width", "motion_width"), 32),
    "vae": {"width": 32, "feed_forward": 32, "layers": 1},
    "text_model": {"vocab_size": 200, "width": 32, "layers": 1},
    "model": {"head_width": 32, "head_blocks": 1},
    "scoring": {"replications": 2, "multimodality": "none"},
}
VARIANTS: dict[str, dict[str, Any]] = {
    "": {},
    PAPERS: {
        "vae": {"frames_per_latent": 0, "joint_weight": 1, "layers": 3},
        "model": {"prediction": "epsilon"},
    },
    LANGUAGES: {
        "evaluator": {"contrastive": {"width": 64, "embedding_width": 16}},
        "vae": {"root_follows_feet": True, "contact_weight": 0.3},
        "model": {"head_width": 64},
        "stages": {"stage3": {"optimiser": "muon", "weight_decay": 0.1, "joined_share": 0.5}},
    },
}
"""What each preset computes in another way, by the start of its trainers' names."""


@dataclass(frozen=True)
class Step:
    """A module of `surefoot.steps`, with all that it is to be given."""

    module: str
    settings: dict[str, Any]
    inputs: dict[str, Any] = field(default_factory=dict)

    @property
    def recipe(self) -> Recipe:
        return Recipe(seed=0, settings=to_jsonable_python(self.settings))

    def run(self, out: Path, machine: Machine = CPU) -> Artifact:
        step = importlib.import_module(f"surefoot.steps.{self.module}")
        step.run(Job(self.module, self.recipe, out, machine), **self.inputs)
        return Artifact.open(out)

    def command(self, out: Path, machine: Machine) -> list[str]:
        """Returns the command that does the same as `run`, in a process of its own."""
        options = {
            f"machine.{name}": getattr(machine, name) for name in ("devices", "gpus", "compile")
        }
        return [
            *(sys.executable, "-m", "surefoot.steps", self.module),
            *(self.recipe.model_dump_json(), str(out), f"--name={self.module}"),
            *(f"--{name}={value}" for name, value in (options | self.inputs).items()),
        ]


def pretraining(xlnet: XlnetSettings, folder: Path, tokenizer: str = "") -> Step:
    """Returns a pretraining on made-up records, which it writes into `folder`."""
    records = write_records(folder, xlnet.records, xlnet.tokenizer.vocab_size, tokenizer)
    return Step("text.pretrain", {"model": xlnet.model.shape, "train": xlnet.train}, records)


class Study:
    """The tiny study. What its trainers start from is made once, on the CPU."""

    def __init__(self, folder: Path, motion: dict[str, Any] = MOTION) -> None:
        self.folder, self.motion, self._numbers = folder, motion, itertools.count()
        self.made: dict[str, Path] = {}
        (takes := self.new_folder()).mkdir(parents=True)
        write_takes(takes, takes_of_each=1)
        source = Source(path=str(takes), captions=str(takes / "captions.tsv"))
        wanted = {"dataset": DatasetSettings(sources=[source])}
        imported = self._run(Step("motion.import_mocap", wanted))
        dataset = self._run(Step("motion.dataset", wanted, {"imported": [imported]}))
        samples = self._run(Step("motion.verify_dataset", {"min_frames": 20}, {"dataset": dataset}))
        self.data = {"dataset": samples}
        corpus = self._run(Step("motion.caption_corpus", {}, self.data))
        pieces = {"vocab_size": 200, "uncased": True, "character_coverage": 1}
        of_pieces = {"tokenizer": pieces, "key": "", "exact": False}
        self.tokenizer = self._run(Step("text.tokenizer", of_pieces, {"corpus": corpus}))
        self.words = self._run(Step("word_vectors", {"word_vectors": {}}, self.data))
        self.captions = (takes / "captions.tsv").read_text("utf-8").splitlines()[1:]
        self.labelled = self._label(self.captions)

    def new_folder(self) -> Path:
        return self.folder / str(next(self._numbers))

    def _run(self, step: Step) -> Path:
        return step.run(self.new_folder()).folder

    def _label(self, lines: list[str]) -> Path:
        examples = [Example(line, "", int("slowly" in line)) for line in lines]
        table = Labelled(
            labels=["quick", "slow"], splits=dict.fromkeys(("train", "val", "test"), examples)
        )
        with Job("labels", Recipe(), out := self.new_folder()).publish("labelled") as draft:
            (draft.folder / LABELLED).write_text(table.model_dump_json(), encoding="utf-8")
        return out

    def _xlnet(self, train: dict[str, Any], dropout: float) -> Step:
        pieces, schedule = Artifact.open(self.tokenizer), dict(train, dropout=dropout)
        changes = {
            "tokenizer": {"vocab_size": pieces.facts["vocab_size"]},
            "records": {"batch_size": schedule.pop("batch_size")},
            "train": schedule | {"dropatt": dropout},
        }
        settings = XlnetSettings(**merged(XLNET, changes))
        return pretraining(settings, self.new_folder(), pieces.digest)

    def _motion(self, variant: str, train: dict[str, Any], dropout: float) -> MotionSettings:
        changes = {
            "evaluator": {
                "movement": train,
                "matching": train,
                "contrastive": train | {"dropout": dropout},
            },
            "vae": train | {"dropout": dropout},
            "text_model": train,
            "model": {"dropout": dropout},
            "stages": {"stage3": train | {"guidance": 2}},
        }
        return MotionSettings(**merged(changes, merged(self.motion, VARIANTS[variant])))

    def _made(self, name: str) -> Path:
        if name not in self.made:
            self.made[name] = self._run(self.step(name))
        return self.made[name]

    def step(self, name: str, dropout: float = 0.1, **train: Any) -> Step:
        """Returns one of `TRAINERS` or `SCORERS`, with `train` as further training settings."""
        train, data = SCHEDULE | {"batch_size": ROWS} | train, self.data
        variant = max(filter(name.startswith, VARIANTS), key=len)
        motion = partial(self._motion, variant, train, dropout)
        match name.removeprefix(variant):
            case "XLNet":
                return self._xlnet(train, dropout)
            case "XLNet without memory":  # Then a first token may see nothing at all.
                return self._xlnet(train | {"mem_len": 0}, dropout)
            case "fine-tuning":
                finetune = FinetuneSettings(
                    **train, dropout=dropout, even_top_layer=False, rate_factors=[[1, 1]]
                )
                settings = {"finetune": finetune, "arm": "pretrained", "repeat": 0}
                inputs = {"tokenizer": self.tokenizer, "labelled": self.labelled}
                return Step("text.finetune", settings, inputs | {"model": self._made("XLNet")})
            case "caption states":
                from surefoot.selftest.text_encoder import (
                    write_text_encoder,  # It is slow to import.
                )

                encoder = write_text_encoder(self.new_folder(), self.captions) / "config.json"
                return Step("motion.encode_captions", {}, data | {"encoder": encoder})
            case "joined clips":
                return Step(
                    "motion.joined_clips", {}, data | {"vae": self._made(f"{LANGUAGES}VAE")}
                )
            case "evaluator" if variant == LANGUAGES:
                settings = {"contrastive": motion().evaluator.contrastive}
                inputs = data | {"captions": self._made("caption states")}
                return Step("motion.contrastive_evaluator", settings, inputs)
            case "evaluator":
                inputs = data | {"word_vectors": self.words}
                return Step("motion.evaluator", {"evaluator": motion().evaluator}, inputs)
            case "evaluator check":
                inputs = data | {"evaluator": self._made(f"{variant}evaluator")}
                return Step("motion.verify_evaluator", {}, inputs)
            case "text model":
                inputs = data | {"start": self.tokenizer}
                return Step("motion.text_model", {"text_model": motion().text_model}, inputs)
            case "VAE":
                return Step("motion.vae", {"vae": motion().vae}, data)
            case "latents":
                return Step("motion.latents", {}, data | {"vae": self._made(f"{variant}VAE")})
            case "stage":
                names = {
                    "start": "text model",
                    "evaluator": "evaluator",
                    "check": "evaluator check",
                }
                names |= {"vae": f"{variant}VAE", "latents": f"{variant}latents"}
                if variant == LANGUAGES:
                    names |= {role: variant + names[role] for role in ("evaluator", "check")}
                    names |= dict.fromkeys(("captions", "evaluator_captions"), "caption states")
                    names["joined"] = "joined clips"
                inputs = data | {role: self._made(name) for role, name in names.items()}
                settings = {"stage": motion().stages.stage3, "model": motion().model.head}
                return Step("motion.stage", settings, inputs)
            case "scoring":
                inputs = data | {"vae": self._made("VAE"), "evaluator": self._made("evaluator")}
                more = {"stages": [self._made("stage")]}
                settings = {"stages": ["stage"], "scoring": motion().scoring, "brought": []}
                return Step("motion.evaluate", settings, inputs | more)
        raise ValueError(f"the study has no step {name!r}")
