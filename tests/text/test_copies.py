"""Texts that are the same but for a few characters."""

import random

import pytest

from prose import sentences, with_typos
from surefoot.text import copies
from surefoot.text.copies import Index, essence


def edit_distance(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        last, row = row, [i]
        for j, y in enumerate(b):
            row.append(min(last[j] + (x != y), last[j + 1] + 1, row[j] + 1))
    return row[-1]


def test_the_bounded_comparison_agrees_with_the_edit_distance():
    rng = random.Random(0)
    for _ in range(3000):
        a, b = ("".join(rng.choices("ab", k=rng.randint(4, 9))) for _ in range(2))
        edits = rng.randint(0, 3)
        assert copies._matches(a, b, edits, whole=True) == (edit_distance(a, b) <= edits)


@pytest.mark.parametrize(("words", "typos"), [(5, 1), (10, 2), (20, 4), (100, 8), (2000, 25)])
def test_copies_with_typos_are_found_and_nothing_else(monkeypatch, words, typos):
    monkeypatch.setattr(copies, "BATCH_CHARACTERS", 3000)
    texts = list(map(essence, sentences(60, words=(words, words + 3))))
    others = [with_typos(text, typos, seed) for seed, text in enumerate(texts[:30])]
    others += map(essence, sentences(30, seed=1, words=(words, words + 3)))
    index = Index(texts)
    assert set(index.copies_in(others)) == {(n, n) for n in range(30)}
    rewrapped = "".join(others)
    lines = (rewrapped[start : start + 70] for start in range(0, len(rewrapped), 70))
    assert index.within(lines) == set(range(30))


def test_a_text_of_a_few_words_counts_only_as_a_whole_line_or_document():
    index = Index(list(map(essence, ["Good.", "Loved it", "Bad! Sad!"])))
    lines = ["It was good enough.", "LOVED IT.", "", "Bad!", "Sad!", ""]
    assert index.within(map(essence, lines)) == {1, 2}
