"""The decorators with which a module of `surefoot.steps` declares its step."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

from surefoot.graph.context import Context
from surefoot.graph.node import Node

TARGETS = {
    "xlnet": ("tokenizer", "records", "xlnet_report", "xlnet"),
    "encoder": ("encoder",),
    "motion": ("motion_dataset", "motion_evaluator", "motion"),
}
"""The targets of each branch. `xlnet_report` has no rule: only the report asks for its steps."""


@dataclass(frozen=True, eq=False)
class Declaration[T]:
    """A function of a run's settings, which gives all its callers the same object."""

    declare: Callable[[Context], T]
    target: str | None = None
    is_of_a_task: bool = False

    def __call__(self, context: Context) -> T:
        key = self, context.branch, self.is_of_a_task and context.task.name
        if key not in context.declared:
            context.declared[key] = self.declare(context)
        return cast(T, context.declared[key])


def cached[T](declare: Callable[[Context], T]) -> Declaration[T]:
    """Declares a step once for a run, however many steps read it. It runs only if one does."""
    return Declaration(declare)


def cached_per_task[T](declare: Callable[[Context], T]) -> Declaration[T]:
    """Declares such a step for each fine-tuning task. It is called with one of `Context.tasks`."""
    return Declaration(declare, is_of_a_task=True)


def target[T: Node | None](name: str) -> Callable[[Callable[[Context], T]], Declaration[T]]:
    """Declares a last step of a target. It runs in every study that has the target's branch."""
    if not any(name in targets for targets in TARGETS.values()):
        raise ValueError(f"there is no target {name!r} among {TARGETS}")
    return lambda declare: Declaration(declare, name)
