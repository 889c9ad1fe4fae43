"""Finds the held-out rows that the corpus, the starting model or the training rows hold."""

from collections.abc import Callable, Sequence
from pathlib import Path

from surefoot.artifacts import Job
from surefoot.artifacts.facts import SeenRowsFacts
from surefoot.disk import write_json
from surefoot.errors import UserError
from surefoot.finetuning.labelled import (
    SEEN_ROWS,
    SEEN_VALIDATION_ROWS,
    SPLIT_NAMES,
    Example,
    Labelled,
)
from surefoot.text.corpus import in_corpus

FEWEST_ROWS = 30
"""A verdict needs this many test rows, or half of a test split that is smaller than twice this."""
CORPUS, START, TRAINING = "are in the corpus", "trained the starting model", "copy a training row"
WAYS_OUT = {
    CORPUS: "Take the table's texts out of corpus.files, or give an "
    "finetune.test_table whose texts are not in the corpus.",
    START: "Give a table whose texts that model has not seen, or start from another.",
    TRAINING: "Take the copies out of the training rows, or let surefoot draw the splits.",
}


def _left_out(
    job: Job, split: str, rows: Sequence[Example], by_cause: dict[str, set[int]]
) -> list[int]:
    """Stops the run if too few rows remain."""
    name, seen = SPLIT_NAMES[split], set[int]().union(*by_cause.values())
    left = [str(row.label) for number, row in enumerate(rows) if number not in seen]
    found = {cause: each for cause, each in by_cause.items() if each}
    counts = " and ".join(
        f"{len(each):,} of the {len(rows):,} {name} rows {cause}" for cause, each in found.items()
    )
    lost_a_label = len(set(left)) < min(2, len({str(row.label) for row in rows}))
    if found and (len(left) < max(2, min(FEWEST_ROWS, len(rows) / 2)) or lost_a_label):
        raise UserError(
            f"In finetune, {counts}, such as {rows[min(seen)].text[:60]!r}. The {len(left)} "
            f"that remain, with {len(set(left))} label(s), are too few to tell whether pretraining "
            f"helped. {' '.join(WAYS_OUT[cause] for cause in found)}"
        )
    if found:
        job.notice(f"{counts}, which would flatter the scores. Only the other {len(left):,} count.")
    return sorted(seen)


def find_seen_rows(
    job: Job,
    labelled: Path,
    corpus: Path | None,
    start_has_seen: Callable[[Example], bool] | None,
    *,
    start_is_known: bool,
) -> None:
    """`start_is_known` says that any starting model tells all that it was trained on."""
    examples = job.read(labelled, "labelled")
    table = Labelled.of(examples)
    val, test = (dict[str, set[int]]() for _ in range(2))
    if corpus:
        test[CORPUS] = in_corpus(
            (row[:2] for row in table.splits["test"]), job.read(corpus, "corpus")
        )
    if start_has_seen:
        for split, found in (("val", val), ("test", test)):
            found[START] = {n for n, row in enumerate(table.splits[split]) if start_has_seen(row)}
    in_pretraining = set[int]().union(*test.values())
    # A split of our own drawing has copies only where all rows follow a template.
    if "given_test_rows" in examples.manifest.figures:
        test[TRAINING] = table.leaks()["test"]
    with job.publish("seen_rows") as draft:
        left_out = _left_out(job, "test", table.splits["test"], test)
        write_json(draft.folder / SEEN_ROWS, left_out)
        write_json(
            draft.folder / SEEN_VALIDATION_ROWS, _left_out(job, "val", table.splits["val"], val)
        )
        draft.facts = SeenRowsFacts(
            seen=len(in_pretraining),
            unseen=len(table.splits["test"]) - len(left_out),
            copies_of_training_rows=len(left_out) - len(in_pretraining),
            start_is_known=start_is_known,
        )
