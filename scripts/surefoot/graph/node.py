"""One step of a study, with all that its result depends on."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, Literal

from surefoot.artifacts.manifest import Provenance, StepConfig, step_config
from surefoot.disk import digest_of
from surefoot.graph.settings import Setting, counted, flattened
from surefoot.graph.users_files import Files

KEY_LENGTH = 16
OF_THE_DECAY = ("steps", "decay_share", "min_lr_ratio")
"""The settings that a `wsd` training does not depend on until its rate decays."""

type Input = Node | Files


@dataclass(eq=False)
class Node:
    run: Callable[..., None]
    """The `run` of a module of `surefoot.steps`."""
    _: KW_ONLY
    version: int
    """The step's version. Raise it when its result changes, and finished studies redo the step."""
    name: str = ""
    """The name of its job on the screen and in the report, if that is not the module's."""
    rule: str = ""
    """The step's fixed id, if that is not the job's name. It names the step's rule and its folder
    in the store, and counts in its keys."""
    task: str = ""
    """What tells it from other steps of its rule: `encoder`, a listed task's name, or both."""
    seed: int | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Every setting that the step reads, by the name that it asks for."""
    inputs: Mapping[str, "Input | list[Node] | None"] = field(default_factory=dict)
    """The arguments of the step's `run`. Those that are None are left out."""
    files: Sequence[Files | None] = ()
    """The users' files that the step finds through its settings."""
    folders: Mapping[str, str] = field(default_factory=dict)
    """Further arguments of `run`: folders under `results`, which the result does not depend on."""
    public: Mapping[str, str] = field(default_factory=dict)
    """The part of the artifact that each public path shows; "" is all of it."""
    shards: int = 0
    """How many jobs share the work, if it can be shared. The result is the same for any number."""
    runtime: str = "data"
    """Where the step runs: `host`, `data`, `tagger`, or the name of a branch."""
    devices: Literal["all", "one", "rehearsal"] | None = None
    """How many of the branch's devices it takes. Such steps are rehearsed."""
    minutes: float = 15
    gb: float = 2
    """The memory that a job without devices asks a cluster for, as `minutes` is its time."""
    trainings: Mapping[str, str] = field(default_factory=dict)
    """The config section of each training in the step, by its name, in the order they run."""
    rehearsed_as: "Node | bool" = False
    """Whether a step without devices is rehearsed too, or the step to rehearse in its place."""
    gate_of: str = ""
    """The branch whose trainings wait for it, since it may find a fault that stops the run."""
    rehearsal: "Node | None" = None
    """The rehearsal that it waits for."""
    rehearses: Sequence["Node"] = ()
    """The steps that it rehearses, if it is a rehearsal."""

    def __post_init__(self) -> None:
        self.name = self.name or self.module.rpartition(".")[2]
        self.rule = self.rule or self.name

    @property
    def rehearsed_with(self) -> tuple[str, str]:
        """Returns its rule and its task. Of the jobs that share both, only one is rehearsed."""
        return self.rule, self.task

    @property
    def module(self) -> str:
        return self.run.__module__.removeprefix("surefoot.steps.")

    def edges(self) -> Iterator[tuple[str, Input]]:
        """Yields each input with its role. Those in a list are numbered."""
        for role, source in self.inputs.items():
            if isinstance(source, list):
                yield from ((f"{role}.{number}", each) for number, each in enumerate(source))
            elif source:
                yield role, source

    @cached_property
    def reads(self) -> list["Node"]:
        return list(dict.fromkeys(each for _, each in self.edges() if isinstance(each, Node)))

    @cached_property
    def sources(self) -> list["Node"]:
        """Returns the steps that it is made from.

        A step with shards is replaced by its own sources, as the number of shards changes nothing.
        """
        found = (each.sources if each.shards else [each] for each in self.reads)
        return list(dict.fromkeys(node for nodes in found for node in nodes))

    @cached_property
    def users_files(self) -> list[Files]:
        source = (each for _, each in self.edges() if isinstance(each, Files))
        return list(dict.fromkeys([*filter(None, self.files), *source]))

    @property
    def config(self) -> StepConfig:
        values = {k: v.value if isinstance(v, Setting) else v for k, v in self.settings.items()}
        return step_config(self.version, self.seed, **values)

    @cached_property
    def flat_settings(self) -> dict[str, Any]:
        return flattened(self.settings) | ({} if self.seed is None else {"seed": self.seed})

    def _key_of(self, settings: Mapping[str, Any]) -> str:
        inputs = {role: each.key for role, each in self.edges()}
        files = [each.key for each in self.files if each]
        return digest_of([self.rule, self.version, counted(settings), inputs, files])[:KEY_LENGTH]

    @cached_property
    def key(self) -> str:
        """Returns a key that is equal for two steps that give the same result."""
        return self._key_of(self.flat_settings)

    @property
    def address(self) -> str:
        """Returns where the artifact lies in the store."""
        return f"{self.rule}/{self.key}"

    def _stable_keys(self) -> Iterator[tuple[str, str]]:
        settings = self.flat_settings
        for name, section in reversed(list(self.trainings.items())):
            if settings[f"{section}.decay_method"] == "wsd":
                # A warm-up that follows from `epochs` is no setting, so those must stand for it.
                names = (
                    *OF_THE_DECAY,
                    *(["epochs"] if settings[f"{section}.warmup_steps"] is not None else []),
                )
                ignored = [f"{section}.{each}" for each in names]
                yield name, self._key_of({k: v for k, v in settings.items() if k not in ignored})
            settings = {k: v for k, v in settings.items() if not k.startswith(f"{section}.")}

    @cached_property
    def provenance(self) -> Provenance:
        return Provenance(
            name=self.name,
            rule=self.rule,
            key=self.key,
            settings=self.flat_settings,
            inputs={role: each.address for role, each in self.edges() if isinstance(each, Node)},
            files={each.setting: each.key for each in self.users_files},
            stable_keys=dict(self._stable_keys()),
        )


def with_ancestors(nodes: Sequence[Node]) -> list[Node]:
    """Returns the nodes and their ancestors, each after those that it reads."""
    found: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node not in found:
            for each in node.reads:
                visit(each)
            found[node] = None

    for node in nodes:
        visit(node)
    return list(found)
