"""Finds the test rows whose text is in the pretraining corpus. The verdict leaves them out."""

from pathlib import Path

from surefoot.artifacts.facts import CorpusFacts, SeenRowsFacts
from surefoot.artifacts.files import write_json
from surefoot.artifacts.job import Job
from surefoot.errors import UserError
from surefoot.graph.context import Context
from surefoot.graph.declaring import once
from surefoot.graph.node import Node
from surefoot.steps.text import corpus, read_labels

FEWEST_ROWS = 30
"""A verdict needs this many test rows, or half of a test split that is smaller than twice this."""


@once
def node(given: Context) -> Node | None:
    """Declares the step, if the study has the text that its model is pretrained on."""
    if not (given.xlnet.train.steps and corpus.node(given)):
        return None
    return Node(
        run,
        version=1,
        inputs={"corpus": corpus.node(given), "labelled": read_labels.node(given)},
        minutes=10 + given.megabytes("xlnet") / 50,
        is_gate=True,
    )


def run(job: Job, *, corpus: Path, labelled: Path) -> None:
    from surefoot.text.copies import Index, essence
    from surefoot.text.corpus import chunk_lines, chunk_name
    from surefoot.text.labelled import SEEN_ROWS, Labelled

    text, rows = (
        job.read(corpus, "corpus"),
        Labelled.of(job.read(labelled, "labelled")).splits["test"],
    )
    texts = [(number, essence(each)) for number, row in enumerate(rows) for each in row[:2] if each]
    chunks = (
        text.file(chunk_name(number)) for number in range(text.facts_as(CorpusFacts)["chunks"])
    )
    lines = (essence(line) for chunk in chunks for line in chunk_lines(chunk))
    seen = {texts[found][0] for found in Index([each for _, each in texts]).within(lines)}
    left = [str(row.label) for number, row in enumerate(rows) if number not in seen]
    lost_a_label = len(set(left)) < min(2, len({str(row.label) for row in rows}))
    if len(left) < max(2, min(FEWEST_ROWS, len(rows) / 2)) or lost_a_label:
        raise UserError(
            f"{len(seen):,} of the {len(rows):,} test rows of xlnet.finetune are in the "
            f"corpus, such as {rows[min(seen)].text[:60]!r}. The {len(left)} that remain, with "
            f"{len(set(left))} label(s), are too few to tell whether pretraining helped. Take the "
            "table's texts out of xlnet.corpus.files, or give an xlnet.finetune.test_table whose "
            "texts are not in the corpus."
        )
    if seen:
        job.notice(
            f"{len(seen):,} of the {len(rows):,} test rows are in the pretraining corpus, which "
            f"would flatter the pretrained model. The verdict counts only the other {len(left):,}."
        )
    with job.publish("seen_rows") as draft:
        write_json(draft.folder / SEEN_ROWS, sorted(seen))
        draft.facts = SeenRowsFacts(seen=len(seen), unseen=len(left))
