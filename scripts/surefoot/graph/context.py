"""What the steps of one run are declared from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from surefoot.config.dotted import lookup
from surefoot.config.inputs.artifacts import FILES_OF
from surefoot.config.inputs.encoder_model import EncoderShape
from surefoot.config.inputs.starting_model import StartingModel
from surefoot.config.sections.base import Credited
from surefoot.config.sections.encoder import EncoderSettings
from surefoot.config.sections.motion import MotionSettings
from surefoot.config.sections.study import BRANCHES, TEXT_BRANCHES, Hardware, Study
from surefoot.config.sections.text import TABLES, FinetuneSettings
from surefoot.config.sections.xlnet import XlnetSettings
from surefoot.files.humanml3d import KEY
from surefoot.graph.node import Node
from surefoot.graph.settings import Setting
from surefoot.graph.users_files import AMASS, DATASET, ENCODER, RECORDS, REPOSITORY, Files
from surefoot.wording.credits import Credit
from surefoot.wording.verdict import step_of_task

MB_A_SHARD = {"xlnet": (8, 128), "motion": (16, 256)}
"""A shard's least size that repays a job's start where cores are free, and its largest size."""
MOST_SHARDS = 64


@dataclass
class Context:
    study: Study
    memory: Path
    """The folder in which the checksums of the users' files are remembered."""
    cores: int = 1
    commit_of: Callable[[str, str], str | None] = lambda hub, revision: None
    """The commit that a hub model's revision stands for in this study, if that is known."""
    inherited_draw: Callable[[Node], str | None] = lambda dataset: None
    """The folder under `results` of the dataset that an earlier release made for the same config
    and files, if its split came from the study's history."""
    hub_models: Callable[[Study], StartingModel | None] = lambda study: None
    """Describes the hub XLNet that a study starts from."""
    hub_encoders: Callable[[Study], EncoderShape | None] = lambda study: None
    """Describes the hub model of a study's `encoder`."""
    seen: dict[Files, Files] = field(default_factory=dict)
    """The files already looked at. All runs share this, so that each file is looked at once."""
    branch: str = "xlnet"
    """The text branch for which the steps that XLNet and an encoder share are declared."""
    declared: dict[object, Any] = field(default_factory=dict, init=False)
    """What each declaration has returned for the graph that is being built."""

    @property
    def xlnet(self) -> XlnetSettings:
        assert self.study.xlnet, "a step of the text branch was asked for in a study without it"
        return self.study.xlnet

    @property
    def motion(self) -> MotionSettings:
        assert self.study.motion, "a step of the motion branch was asked for in a study without it"
        return self.study.motion

    @property
    def encoder(self) -> EncoderSettings:
        assert self.study.encoder, "a step of the encoder was asked for in a study without one"
        return self.study.encoder

    @cached_property
    def encoder_shape(self) -> EncoderShape | None:
        """Describes the study's encoder, unless it is on a hub that is out of reach."""
        files = self.files(ENCODER)
        return EncoderShape.of(files.path) if files else self.hub_encoders(self.study)

    @property
    def text(self) -> XlnetSettings | EncoderSettings:
        return self.encoder if self.branch == "encoder" else self.xlnet

    def _with(self, **changes: Any) -> "Context":
        other = replace(self, **changes)
        other.declared = self.declared
        return other

    def of_branch(self, branch: str) -> "Context":
        if branch not in TEXT_BRANCHES or branch == self.branch:
            return self
        other = self._with(branch=branch)
        other.config = self.config
        return other

    @property
    def text_branches(self) -> list["Context"]:
        return [self.of_branch(name) for name in self.study.branches if name in TEXT_BRANCHES]

    @cached_property
    def tasks(self) -> list["Context"]:
        """Returns the study as it is for each fine-tuning task: with that one as its `finetune`."""
        if not isinstance(self.text.finetune, list):
            return [self] if self.text.tasks else []
        alone = (self.text.model_copy(update={"finetune": task}) for task in self.text.tasks)
        return [self._with(study=self.study.model_copy(update={self.branch: one})) for one in alone]

    @property
    def task(self) -> FinetuneSettings:
        assert isinstance(self.text.finetune, FinetuneSettings), "ask one of `tasks` for this step"
        return self.text.finetune

    def of_text(self, step: str, task: str = "") -> dict[str, Any]:
        """Returns the arguments of `Node` that tell the two text branches' steps apart."""
        own = "_".join(filter(None, ("" if self.branch == "xlnet" else self.branch, task)))
        return {"name": step_of_task(step, own), "rule": step, "task": own}

    def of_task(self, step: str) -> dict[str, Any]:
        """Returns those that also tell a task's step from those of the other tasks."""
        return self.of_text(step, self.task.name or "")

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.study.model_dump(mode="json", include={"seed", *BRANCHES})

    def setting(
        self, setting: str, only: Sequence[str] = (), without: Sequence[str] = ()
    ) -> Setting:
        value = lookup(self.config, setting)
        if only or without:
            value = {name: value[name] for name in only or value if name not in without}
        return Setting(setting, value)

    def files(self, setting: str, value: str | Sequence[str] | None = None) -> Files | None:
        """Returns the files that a setting names, or None where the setting is not set."""
        if not (named := value or lookup(self.config, setting)):
            return None
        files = Files(setting, (named,) if isinstance(named, str) else tuple(named), self.memory)
        return self.seen.setdefault(files, files)

    @cached_property
    def captures(self) -> list[Files | None]:
        files, motion = list[Files | None](), self.study.motion
        for number, source in enumerate(motion.dataset.sources if motion else ()):
            setting, models = f"motion.dataset.sources.{number}", source.body_models
            if source.captions:
                files.append(self.files(f"{setting}.captions", source.captions))
            files.append(self.files(f"{setting}.path", [source.path, *filter(None, [models])]))
            if models:
                files.append(self.files(f"{setting}.body_models", models))
        if motion and (benchmark := motion.dataset.humanml3d).is_given:
            files.append(self.files(REPOSITORY))
            files.append(self.files(AMASS, [str(benchmark.amass), str(benchmark.repository)]))
            files.append(self.files(f"{KEY}.body_models"))
        return files

    @property
    def corpus_files(self) -> list[Files | None]:
        return [self.files(f"{self.branch}.corpus.{name}") for name in self.text.corpus.patterns]

    @property
    def all_files(self) -> list[Files]:
        named = list(map(self.files, FILES_OF))
        for text in self.text_branches:
            named = [*text.corpus_files, *named, text.files(f"{text.branch}.minimal_pairs.table")]
            named += (t.files(f"{t.branch}.finetune.{name}") for t in text.tasks for name in TABLES)
        return list(filter(None, (*named, *self.captures)))

    def credits(self, *sections: str) -> list[Credit]:
        """Returns the licences and citations that are stated, or only those under `sections`."""
        stated: dict[str, Credited] = {}
        for text in self.text_branches:
            stated[f"{text.branch}.corpus"] = text.text.corpus
            for each in text.tasks:
                stated[f"{text.branch}.finetune.{each.task.name or ''}".rstrip(".")] = each.task
            stated[f"{text.branch}.minimal_pairs"] = text.text.minimal_pairs
        if self.study.motion:
            stated["motion.dataset"] = dataset = self.motion.dataset
            stated |= {f"motion.dataset.sources.{n}": s for n, s in enumerate(dataset.sources)}
        return [
            Credit(section=name, licence=each.licence, citation=each.citation)
            for name, each in stated.items()
            if (each.licence or each.citation) and name.startswith(sections or "")
        ]

    def credits_setting(self, *sections: str) -> dict[str, Any]:
        """Returns them as the setting of a step that writes a model card. None change no key."""
        found = self.credits(*sections)
        return {"credits": [each.model_dump() for each in found]} if found else {}

    def megabytes(self, branch: str) -> float:
        """Returns the size of a branch's data, raw or brought."""
        if branch not in self.study.branches:
            return 0
        data = (
            [*self.captures, self.files(DATASET)]
            if branch == "motion"
            else self.of_branch(branch).corpus_files
        )
        data += [self.files(RECORDS)] if branch == "xlnet" else []
        return sum(files.megabytes for files in data if files)

    def shards(self, branch: str) -> int:
        hardware: Hardware = getattr(self.study.resources, branch)
        most, fewest = (1 + int(self.megabytes(branch) // mb) for mb in MB_A_SHARD[branch])
        return hardware.shards or min(MOST_SHARDS, max(fewest, min(most, self.cores)))
