"""Fits TF-IDF with logistic regression to a classification's table."""

from pathlib import Path

from surefoot.artifacts import Job
from surefoot.disk import write_json
from surefoot.graph import Context, Node, cached_per_task
from surefoot.steps.text import read_labels


@cached_per_task
def node(context: Context) -> Node | None:
    table = context.files(f"{context.branch}.finetune.table")
    if not table or context.task.task != "classification":
        return None
    return Node(
        run,
        version=1,
        **context.of_task("fit_linear"),
        inputs={"labelled": read_labels.node(context)},
        runtime=context.branch,
        minutes=15 + 2 * table.megabytes,
        gb=4 + table.megabytes / 10,
    )


def run(job: Job, *, labelled: Path) -> None:
    from surefoot.finetuning.labelled import PREDICTIONS, Labelled
    from surefoot.finetuning.linear_baseline import fit_and_predict

    predicted, facts = fit_and_predict(Labelled.of(job.read(labelled, "labelled")))
    with job.publish("linear_baseline") as draft:
        write_json(draft.folder / PREDICTIONS, predicted)
        draft.facts = facts
