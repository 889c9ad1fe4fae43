"""Reads tables of minimal pairs, draws a sample, and judges it by word frequencies."""

import logging
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from surefoot.artifacts import Artifact, Job
from surefoot.artifacts.facts import PairsFacts
from surefoot.config.sections.text import MinimalPairsSettings
from surefoot.disk import digest_of, write_json
from surefoot.errors import UserError
from surefoot.files.paths import matching_text
from surefoot.files.tables import stream_table, tidy_rows
from surefoot.text.corpus import chunk_lines, in_corpus, training_chunks

log = logging.getLogger(__name__)

PAIRS, BY_FREQUENCY = "pairs.json", "by_frequency.json"
HEADINGS = {
    "good": ("good", "sentence_good", "good_sentence", "grammatical"),
    "bad": ("bad", "sentence_bad", "bad_sentence", "ungrammatical"),
    "group": ("group", "UID", "paradigm"),
}


class Pair(NamedTuple):
    group: str
    good: str
    bad: str


def _pairs(job: Job, settings: MinimalPairsSettings) -> Iterator[tuple[str, Pair]]:
    """Yields each pair with its place. Files that are laid out alike share one notice."""
    told = set[tuple[str, ...]]()
    options = settings.model_dump(include={"encoding", "columns", "sheet"})
    for path in matching_text(settings.table or ""):
        table = stream_table(path, HEADINGS, ("good", "bad"), **options)
        if (layout := (*table.header, *table.other_sheets)) not in told:
            told.add(layout)
            (job.notice if table.passes_over else log.info)(table.summary)
        for line, cells in tidy_rows(table):
            if lacking := [column for column in ("good", "bad") if not cells[column]]:
                raise UserError(
                    f"{table.where(line)}, has no {lacking[0]} sentence. Fill it in, or remove the "
                    "row."
                )
            yield table.where(line), Pair(cells.get("group", ""), cells["good"], cells["bad"])


def _by_group(job: Job, settings: MinimalPairsSettings) -> dict[str, list[Pair]]:
    found = list(_pairs(job, settings))
    if not found:
        raise UserError(f"{settings.table} has no pairs. Name a table that has.")
    ungrouped = [where for where, pair in found if not pair.group]
    if 0 < len(ungrouped) < len(found):
        raise UserError(f"{ungrouped[0]}, has no group, and other rows have one. Fill it in.")
    if equal := [where for where, pair in found if pair.good == pair.bad]:
        job.notice(
            f"{len(equal):,} pair(s) have one sentence twice, so no model gets them right. The "
            f"first is {equal[0]}."
        )
    spellings = Counter(pair.group for _, pair in found)
    names = {name.casefold(): name for name, _ in reversed(spellings.most_common())}
    groups = defaultdict(list)
    for _, pair in found:
        name = names[pair.group.casefold()]
        groups[name].append(pair._replace(group=name))
    return groups


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _by_frequency(pairs: list[Pair], lines: Iterable[str]) -> list[float]:
    """Returns 1 where word frequencies prefer the good sentence, and a half where they are torn."""
    wanted = {word for pair in pairs for sentence in pair[1:] for word in _words(sentence)}
    counts, total = Counter[str](), len(wanted)
    for words in map(_words, lines):
        counts.update(filter(wanted.__contains__, words))
        total += len(words)

    def likelihood(sentence: str) -> float:
        return math.fsum(math.log((counts[word] + 1) / total) for word in _words(sentence))

    leads = (likelihood(pair.good) - likelihood(pair.bad) for pair in pairs)
    return [float(lead > 0) if lead else 0.5 for lead in leads]


def read_pairs(job: Job, corpus: Artifact | None) -> None:
    """The order of the rows, and how they are divided among files, change nothing."""
    settings = job.setting("minimal_pairs", MinimalPairsSettings)
    groups = _by_group(job, settings)
    pairs = [
        pair
        for _, own in sorted(groups.items())
        for pair in sorted(own, key=lambda pair: digest_of([settings.seed, pair]))[
            : settings.sample
        ]
    ]
    lines: Iterable[str] = (each for own in groups.values() for pair in own for each in pair[1:])
    seen = set[int]()
    if corpus:
        lines = (line for chunk in training_chunks(corpus) for line in chunk_lines(chunk))
        seen = in_corpus((pair[1:] for pair in pairs), corpus)
    if 2 * len(seen) > len(pairs):
        raise UserError(
            f"{len(seen):,} of the {len(pairs):,} minimal pairs have a sentence that is in the "
            f"corpus, such as {pairs[min(seen)].good[:60]!r}. Take them out of corpus.files."
        )
    if seen:
        job.notice(
            f"{len(seen):,} minimal pair(s) have a sentence that is in the corpus, and are left "
            "out."
        )
    pairs = [pair for number, pair in enumerate(pairs) if number not in seen]
    with job.publish("minimal_pairs") as draft:
        write_json(draft.folder / PAIRS, pairs)
        write_json(draft.folder / BY_FREQUENCY, _by_frequency(pairs, lines))
        draft.facts = PairsFacts(
            pairs=len(pairs),
            groups=len({pair.group for pair in pairs}),
            in_corpus=len(seen),
            frequencies_of="the corpus" if corpus else "the pairs' own sentences",
        )
