"""Fits TF-IDF with logistic regression to a classification's table."""

from pathlib import Path

from surefoot.artifacts.files import write_json
from surefoot.artifacts.job import Job
from surefoot.graph.context import Context
from surefoot.graph.declaring import once_a_task
from surefoot.graph.node import Node
from surefoot.steps.text import read_labels


@once_a_task
def node(given: Context) -> Node | None:
    table = given.files("xlnet.finetune.table")
    if not table or given.task.task != "classification":
        return None
    return Node(
        run,
        version=1,
        **given.of_task("fit_linear"),
        inputs={"labelled": read_labels.node(given)},
        runtime="xlnet",
        minutes=15 + 2 * table.megabytes,
        gb=4 + table.megabytes / 10,
    )


def run(job: Job, *, labelled: Path) -> None:
    from surefoot.text.labelled import PREDICTIONS, Labelled
    from surefoot.xlnet.finetuning.linear_baseline import fit_and_predict

    predicted, facts = fit_and_predict(Labelled.of(job.read(labelled, "labelled")))
    with job.publish("linear_baseline") as draft:
        write_json(draft.folder / PREDICTIONS, predicted)
        draft.facts = facts
