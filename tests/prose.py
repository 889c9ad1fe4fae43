"""Made-up prose whose sentences all differ by far more than a few characters."""

import random

SYLLABLES = [start + vowel for start in "bdfgklmnprstvz" for vowel in "aeiou"]


def sentences(count, seed=0, words=(6, 20)):
    rng = random.Random(seed)

    def word():
        return "".join(rng.choices(SYLLABLES, k=rng.randint(2, 4)))

    return [
        " ".join(word() for _ in range(rng.randint(*words))).capitalize() + "."
        for _ in range(count)
    ]


def documents(count, seed=0, length=5):
    """Each is a list of sentences."""
    made = sentences(count * length, seed)
    return [made[start : start + length] for start in range(0, len(made), length)]


def as_text(documents):
    return "".join("\n".join(document) + "\n\n" for document in documents)


def with_typos(text, count, seed=0):
    rng = random.Random(seed)
    for _ in range(count):
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(["", "x", f"x{text[at]}"]) + text[at + 1 :]
    return text
