"""Sets the verdicts on a list of fine-tuning tasks in one table."""

from pathlib import Path
from typing import Any

from surefoot.artifacts import MANIFEST, Job
from surefoot.artifacts.facts import VerdictFacts
from surefoot.graph import Context, Node, target
from surefoot.steps.text import judge
from surefoot.wording.score_files import write_scores
from surefoot.wording.scores import SUFFIXES, column_of

FORMAT_VERSION = 1


def gathered(context: Context, verdicts: list[Node]) -> Node | None:
    """Where `finetune` is no list, its one verdict takes this step's place."""
    if not isinstance(context.text.finetune, list):
        return next(iter(verdicts), None)
    return Node(
        run,
        version=1,
        **context.of_text("gather_verdicts"),
        settings={"tasks": [each.task.name for each in context.tasks]},
        inputs={"verdicts": verdicts},
        public={
            f"{context.branch}/finetune/{name}": name
            for name in (MANIFEST, *(f"metrics{suffix}" for suffix in SUFFIXES))
        },
    )


@target("xlnet")
def node(context: Context) -> Node | None:
    return gathered(context, [judge.node(task) for task in context.tasks])


def run(job: Job, *, verdicts: list[Path]) -> None:
    table: dict[str, Any] = {"format_version": FORMAT_VERSION, "headlines": [], "protocols": {}}
    rows, gain = dict[str, dict[str, Any]](), dict[str, Any]()
    for task, path in zip(job.setting("tasks", list[str]), verdicts, strict=True):
        verdict = job.read(path, "verdict", role=task).facts_as(VerdictFacts)
        table["headlines"].append(column_of(task, verdict["protocol"]["headline"]))
        table["protocols"][task] = verdict["protocol"]
        gain |= {column_of(task, metric): each for metric, each in verdict["gain"].items()}
        for row, scores in verdict["rows"].items():
            rows.setdefault(row, {}).update({column_of(task, m): s for m, s in scores.items()})
    with job.publish("verdicts") as draft:
        write_scores(
            draft.folder / "metrics.json", table | {"rows": rows, "gain": gain}, "Fine-tuning"
        )
