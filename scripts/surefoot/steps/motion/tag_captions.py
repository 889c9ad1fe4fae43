"""Gives a dataset's captions the lemmas and parts of speech that the official evaluator reads."""

from pathlib import Path
from typing import Any

from surefoot.artifacts import Artifact, Job
from surefoot.artifacts.facts import DatasetFacts, EvaluatorFacts
from surefoot.config.inputs.artifacts import evaluator_files
from surefoot.config.sections.motion import MotionSettings
from surefoot.disk import write_json
from surefoot.graph import Context, Node, cached
from surefoot.steps.motion import dataset


def needs_tags(motion: MotionSettings) -> bool:
    """Only GloVe's evaluators need plain captions tagged. HumanML3D's come with their tags."""
    reads_tags = motion.evaluator.word_vectors.source == "glove"
    if motion.evaluator.path:
        ours = Artifact.find(evaluator_files(motion.evaluator.path)[0].parent)
        reads_tags = not ours or ours.facts_as(EvaluatorFacts)["reads_tags"]
    if not (reads_tags and motion.dataset.path):
        return reads_tags and not motion.dataset.humanml3d.is_given
    built = Artifact.find(Path(motion.dataset.path))
    return bool(built and not built.facts_as(DatasetFacts).get("is_humanml3d"))


@cached
def node(context: Context) -> Node | None:
    if not needs_tags(context.motion):
        return None
    return Node(
        run, version=1, inputs={"dataset": dataset.own_or_brought(context)}, runtime="tagger"
    )


def _token(word: Any) -> str:
    # To spaCy, "left" is often a form of "leave".
    as_lemma = word.pos_ in ("NOUN", "VERB") and word.text != "left"
    return f"{word.lemma_ if as_lemma else word.text}/{word.pos_}"


def run(job: Job, *, dataset: Path) -> None:
    import spacy

    from surefoot.captions.annotations import TAGS, Annotation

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
