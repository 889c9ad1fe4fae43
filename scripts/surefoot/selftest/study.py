"""A tiny study on made-up data, whose steps run in this process: every trainer, and the scoring."""

import importlib
import itertools
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from surefoot.artifacts import Artifact, Job, Machine
from surefoot.artifacts.manifest import StepConfig, step_config
from surefoot.config.dotted import merged, nested
from surefoot.config.sections.motion import Stage3, Stages
from surefoot.config.sections.study import Study
from surefoot.config.sections.xlnet import XlnetSettings
from surefoot.demo.mocap import write_takes
from surefoot.graph import Context, Node
from surefoot.selftest.records import write_records
from surefoot.store.store import Store
from surefoot.wording.score_files import write_sheet
from surefoot.workflow.graph import graph_of

CPU = Machine()
TRAINERS = {
    "XLNet": "pretrain",
    "XLNet without memory": "pretrain",
    "fine-tuning": "finetune_pretrained_0",
    "encoder": "pretrain_encoder",
    "encoder's fine-tuning": "finetune_encoder_pretrained_0",
    "evaluator": "evaluator",
    "text model": "text_model",
    "VAE": "vae",
    "stage": "stage1",
    "paper's VAE": "vae",
    "paper's stage": "stage1",
    "language's evaluator": "evaluator",
    "language's VAE": "vae",
    "language's stage": "stage1",
}
"""The step in the graph behind each name that the checks show."""
SCORERS = {
    "latents": "latents",
    "language's spliced clips": "encode_splices",
    "language's caption states": "encode_captions",
    "scoring": "evaluate",
}
ROWS = 4
SCHEDULE = {"steps": 4, "save_steps": 4, "warmup_steps": 1}
XLNET = {
    "records": {"seq_len": 64},
    "model": {"n_layer": 2, "d_model": 64, "n_head": 2, "d_inner": 64},
    "finetune": {"even_top_layer": False, "rate_factors": [[1, 1]]},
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
    "encoder": {},
    "paper's": {
        "vae": {"architecture": "mld", "joint_weight": 1, "layers": 3},
        "model": {"prediction": "epsilon"},
    },
    "language's": {
        "evaluator": {"contrastive": {"width": 64, "embedding_width": 16}},
        "vae": {"root_follows_feet": True, "contact_weight": 0.3, "kinematics_weight": 2},
        "model": {"head_width": 64, "token_layers": 1, "attribute_layers": 1},
        "stages": {
            "stage1": {
                "optimiser": "muon",
                "weight_decay": 0.1,
                "joined_share": 0.3,
                "described_share": 0.3,
                "attribute_weight": 0.05,
            }
        },
    },
}
"""What each preset computes in another way, by the start of its trainers' names."""


@dataclass(frozen=True)
class Step:
    """A module of `surefoot.steps`, with all that it is to be given."""

    module: str
    config: StepConfig
    inputs: dict[str, Any]

    def run(self, out: Path, machine: Machine = CPU) -> Artifact:
        step = importlib.import_module(f"surefoot.steps.{self.module}")
        step.run(Job(self.module, self.config, out, machine), **self.inputs)
        return Artifact.open(out)

    def command(self, out: Path, machine: Machine) -> list[str]:
        """Returns the command that does the same as `run`, in a process of its own."""
        options = {
            f"machine.{name}": getattr(machine, name) for name in ("devices", "gpus", "compile")
        }
        return [
            *(sys.executable, "-m", "surefoot.steps", self.module),
            *(self.config.model_dump_json(), str(out), f"--name={self.module}"),
            *(f"--{name}={value}" for name, value in (options | self.inputs).items()),
        ]


def pretraining(xlnet: XlnetSettings, folder: Path, tokenizer: str = "") -> Step:
    """Returns a pretraining on made-up records, which it writes into `folder`."""
    records = write_records(folder, xlnet.records, xlnet.tokenizer.vocab_size, tokenizer)
    return Step(
        "text.pretrain", step_config(1, 0, model=xlnet.model.shape, train=xlnet.train), records
    )


class TinyStudy:
    """What its trainers start from is made once, on the CPU, as the workflow's graph has it."""

    def __init__(self, folder: Path, motion: dict[str, Any] = MOTION) -> None:
        self.folder, self.motion, self._numbers = folder, motion, itertools.count()
        self.store, self.takes = Store(folder), folder / "takes"
        self.takes.mkdir(parents=True)
        write_takes(self.takes, takes_of_each=1)
        self.captions = (self.takes / "captions.tsv").read_text("utf-8").splitlines()[1:]
        rows = [(" ".join(line.split()), str("slowly" in line)) for line in self.captions]
        write_sheet(folder / "table.csv", [("text", "label"), *rows])
        (folder / "text.txt").write_text("\n\n".join(text for text, _ in rows), encoding="utf-8")

    def new_folder(self) -> Path:
        return self.folder / str(next(self._numbers))

    @cached_property
    def _text_encoder(self) -> dict[str, Any]:
        from surefoot.selftest.text_encoder import write_text_encoder  # It is slow to import.

        return {"text_encoder": {"path": str(write_text_encoder(self.new_folder(), self.captions))}}

    def _settings(self, variant: str, dropout: float = 0.1, **changes: Any) -> Study:
        train = SCHEDULE | {"batch_size": ROWS} | changes
        dropping, stage = train | {"dropout": dropout}, train | {"guidance": 2}
        source = {"path": str(self.takes), "captions": str(self.takes / "captions.tsv")}
        motion = {
            "dataset": {"sources": [source]},
            "evaluator": {"movement": train, "matching": train, "contrastive": dropping},
            "vae": dropping,
            "text_model": train,
            "model": {"dropout": dropout},
            # The first stage trains as the last one does, which uses all parts of the model.
            "stages": dict.fromkeys(Stages.model_fields, stage)
            | {"stage1": Stage3().model_dump() | stage},
        }
        if variant == "language's":
            motion = merged(motion, dict.fromkeys(("evaluator", "model"), self._text_encoder))
        xlnet = {
            "preset": "demo",
            "finetune": dropping
            | {"table": str(self.folder / "table.csv"), "steps": train["steps"] or 1},
            "train": {name: each for name, each in dropping.items() if name != "batch_size"},
            "records": {"batch_size": train["batch_size"]},
        }
        encoder = {
            "model": {"path": self._text_encoder["text_encoder"]["path"]}
            if variant == "encoder"
            else {},
            "corpus": {"files": str(self.folder / "text.txt")},
            "train": train | {"seq_len": 32},
            "finetune": train
            | {
                "table": str(self.folder / "table.csv"),
                "steps": train["steps"] or 1,
                "rate_factors": [[1, 1]],
            },
        }
        return Study(
            encoder=encoder if variant == "encoder" else None,
            xlnet=merged(merged(XLNET, xlnet), {"train": {"dropatt": dropout}}),
            motion=merged(motion, merged(self.motion, VARIANTS[variant])),
        )

    def _graph(self, settings: Study) -> dict[str, Node]:
        return graph_of(Context(settings, self.folder / "checksums")).steps

    def made(self, name: str, variant: str = "") -> Artifact:
        """Returns the result of a step of the graph, which runs when it is first asked for."""
        node = self._graph(self._settings(variant))[name]
        self._make(node)
        return Artifact.open(self.store.folders(node)[0])

    def _make(self, node: Node) -> None:
        # XLNet's records would need TensorFlow, so they are made up, for the captions' tokenizer.
        if node.name == "tokenizer":
            self.store.elsewhere[node.key] = self.made("caption_tokenizer").folder
        if not self.store.has(node):
            step = self.step("XLNet") if node.name == "pretrain" else self._step(node, node)
            step.run(self.store.folders(node)[0])

    def _step(self, node: Node, with_inputs_of: Node) -> Step:
        for each in with_inputs_of.reads:
            self._make(each)
        return Step(node.module, node.config, self.store.arguments(with_inputs_of))

    def step(self, name: str, dropout: float = 0.1, **train: Any) -> Step:
        """Returns one of `TRAINERS` or `SCORERS`, with `train` as further training settings."""
        variant, step = max(filter(name.startswith, VARIANTS), key=len), (TRAINERS | SCORERS)[name]
        changed = self._settings(variant, dropout, **train)
        if step != "pretrain":
            return self._step(
                self._graph(changed)[step], self._graph(self._settings(variant))[step]
            )
        assert changed.xlnet
        pieces = self.made("caption_tokenizer")
        xlnet = merged(
            changed.xlnet.model_dump(), nested("tokenizer.vocab_size", pieces.facts["vocab_size"])
        )
        if name == "XLNet without memory":  # Then a first token may see nothing at all.
            xlnet["train"]["mem_len"] = 0
        return pretraining(XlnetSettings(**xlnet), self.new_folder(), pieces.digest)
