"""The training captions and the objectives' wording, as a corpus for the text model's tokenizer."""

import math
import string
from pathlib import Path

from surefoot.artifacts import Job
from surefoot.graph import Context, Node, cached
from surefoot.steps.motion import verify_dataset


@cached
def node(context: Context) -> Node:
    limit = context.setting("motion.text_model.sample_mb")
    return Node(
        run,
        version=2,
        settings={"sample_mb": limit} if limit.value else {},
        inputs={"dataset": verify_dataset.node(context)},
    )


def evenly_spaced(captions: list[str], megabytes: float | None) -> list[str]:
    """Keeps about that much of the captions, and every character that any of them has."""
    size = sum(len(caption.encode()) for caption in captions)
    if not megabytes or size <= megabytes * 1e6:
        return captions
    kept = captions[:: math.ceil(size / (megabytes * 1e6))]
    return [*kept, " ".join(sorted(set().union(*captions) - set(string.whitespace)))]


def run(job: Job, *, dataset: Path) -> None:
    from surefoot.captions.rewording import REQUESTS, SUBJECTS
    from surefoot.mocap.samples import MotionData
    from surefoot.motion_lm.prompts.phrasings import OBJECTIVES, text_slots, without_motion
    from surefoot.text.corpus import write_small_corpus

    data = MotionData(job.read(dataset, "samples"))
    captions = [note.caption for note in data.annotations("train")]
    captions = evenly_spaced(captions, job.config.settings.get("sample_mb"))
    templates = [text for phrasings in OBJECTIVES.values() for texts in phrasings for text in texts]
    wording = [
        without_motion(template).format_map(text_slots("", 20 + 7 * n % 180, data.skeleton.fps))
        for n, template in enumerate(templates * 4)
    ]
    wording += [f"{opening} is" for opening in (*SUBJECTS, *REQUESTS) * 4]
    # Any prompt in plain English can then be spelt, whichever letters the captions have.
    alphabet = " ".join(string.ascii_lowercase + string.digits + ",;!?'")
    with job.publish("corpus") as draft:
        draft.facts = write_small_corpus([*captions, *wording, alphabet], draft.folder)
