"""The regular forms of English verbs."""

import re
from collections.abc import Iterator

ENDINGS = "s", "es", "ed", "ing"
SHORT_SYLLABLE = re.compile(r"[^aeiou]+[aeiou][^aeiouwxy]")


def forms_of(word: str) -> Iterator[str]:
    """Yields every way to spell the word with an ending. Forms that do not exist do no harm."""
    stems = word, word.removesuffix("e"), word + word[-1]
    return (stem + ending for stem in stems for ending in ENDINGS)


def with_endings(verbs: str) -> dict[str, str]:
    """Maps these verbs, and each of their forms, to the verb."""
    forms = {form: verb for verb in verbs.split() for form in forms_of(verb)}
    return forms | {verb: verb for verb in verbs.split()}


def related_forms(word: str) -> Iterator[str]:
    """Yields what the word could be with another ending, or with none."""
    stems = {word, *(word.removesuffix(ending) for ending in (*ENDINGS, "e", "ly"))}
    for stem in stems | {re.sub(r"(.)\1$", r"\1", stem) for stem in stems}:
        if len(stem) > 2:
            yield from (stem, f"{stem}e", f"{stem}ly", *forms_of(stem))


def conjugated(word: str) -> tuple[str, str]:
    """Returns the likeliest of a verb's forms with -s, and with -ing."""
    if word.endswith("ing") and len(word) > 5:
        return re.sub(r"([^ls])\1$", r"\1", word[:-3]) + "s", word
    third = word + ("es" if word.endswith(("s", "sh", "ch", "x", "o")) else "s")
    stem = word + word[-1] if SHORT_SYLLABLE.fullmatch(word) else re.sub(r"(?<=[^e])e$", "", word)
    return third, f"{stem}ing"
