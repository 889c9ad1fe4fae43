"""Gives a dataset's captions the lemmas and parts of speech that the official evaluator reads."""

from pathlib import Path
from typing import Any

import spacy

from surefoot.artifacts.files import write_json
from surefoot.artifacts.job import Job
from surefoot.mocap.captions import TAGS, Annotation


def _token(word: Any) -> str:
    # To spaCy, "left" is often a form of "leave".
    as_lemma = word.pos_ in ("NOUN", "VERB") and word.text != "left"
    return f"{word.lemma_ if as_lemma else word.text}/{word.pos_}"


def run(job: Job, *, dataset: Path) -> None:
    made = job.read(dataset, "dataset")
    texts = (made.file(name) for name in made.manifest.checksums if name.startswith("texts/"))
    lines = (
        line for path in texts for line in path.read_text(encoding="utf-8").split("\n") if line
    )
    captions = sorted({Annotation.parse(line).caption for line in lines})
    english = spacy.load("en_core_web_sm", exclude=["parser", "ner"])
    parsed = english.pipe(caption.lower().replace("-", "") for caption in captions)
    tagged = {
        caption: [_token(word) for word in words if word.text.isalpha()]
        for caption, words in zip(captions, parsed, strict=True)
    }
    with job.publish("tags") as draft:
        write_json(draft.folder / TAGS, tagged)
