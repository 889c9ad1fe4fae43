"""Draws the splices that a stage trains on, and captions them.

They are the same for any seed, so a study's runs share them and their encodings.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import TypeAdapter

from surefoot.artifacts import Artifact
from surefoot.artifacts.progress import Progress
from surefoot.captions.english import holds_throughout
from surefoot.captions.language import Language
from surefoot.captions.paraphrases import SUBJECT, one_of, paraphrased
from surefoot.mocap.augmenting.drawing import Drawing
from surefoot.mocap.augmenting.splices import BLENDED_FRAMES, POSITIONS, Part, Splice, Splicer
from surefoot.mocap.augmenting.stock import Shelf, Stock
from surefoot.mocap.describing.actions import Seen
from surefoot.mocap.describing.attributes import attributes_of
from surefoot.mocap.describing.figure import JOURNEYS
from surefoot.mocap.describing.wording import course_of, described, detailed
from surefoot.mocap.samples import REHEARSED_SAMPLES, MotionData
from surefoot.mocap.skeleton import LONGEST_CLIP

SPLICES = "splices.json"
MOST_PAIRS, PAIRS_A_SAMPLE = 3000, 1
MOST_DESCRIBED, DESCRIBED_A_SAMPLE = 30_000, 7
MOST_WHOLE_CLIPS, LENGTHENED_SHARE = 5000, 0.1
PART_FRAMES = 52, (LONGEST_CLIP + BLENDED_FRAMES) // 2
MOST_WORDS = 14
CONNECTIVES = (
    ", then |, then | then | and then |, and then | and |, and afterwards |, and after that |"
    ". next, they |. then the person |, and then he | and then she "
).split("|")


class Captioned(NamedTuple):
    caption: str
    splice: Splice
    attributes: Sequence[str] = ()
    """What the clip shows, if the caption is a description of just that."""


type Splices = dict[str, list[Captioned]]
"""Under `joined`, pairs with people's captions. Under `described`, model-labelled clips."""
_JSON = TypeAdapter[Splices](Splices)


def write_splices(folder: Path, splices: Splices) -> None:
    (folder / SPLICES).write_bytes(_JSON.dump_json(splices))


def read_splices(artifact: Artifact) -> Splices:
    return _JSON.validate_json(artifact.file(SPLICES).read_bytes())


def share_drawn(data: MotionData) -> float:
    """Returns the share of all splices that are drawn. It is under 1 only in a rehearsal."""
    in_all = min(MOST_DESCRIBED, DESCRIBED_A_SAMPLE * len(data.all["train"]))
    return min(1, REHEARSED_SAMPLES / in_all) if data.few else 1


def _count(data: MotionData, a_sample: int, most: int) -> int:
    return math.ceil(share_drawn(data) * min(most, a_sample * len(data.all["train"])))


def _single_actions(data: MotionData) -> Iterator[tuple[int, str]]:
    """Yields the English captions that are still true of a part of their clip."""
    samples = data.splits["train"]
    language = Language.of((n.caption for each in samples for n in each.annotations), data.language)
    for number, sample in enumerate(samples):
        for caption in (note.caption for note in sample.annotations):
            if (
                len(caption.split()) <= MOST_WORDS
                and language.is_english(caption)
                and holds_throughout(caption, english=True)
            ):
                yield number, caption.rstrip(" .!")


def _liveliest(splicer: Splicer, sample: int, frames: int) -> Part:
    """Returns the frames in which the joints move most, as a clip often waits around its action."""
    poses = splicer.poses(sample)[:, POSITIONS]
    frames, steps = min(frames, len(poses)), np.abs(np.gradient(poses, axis=0)).mean(1)
    start = int(np.convolve(steps, np.ones(frames), "valid").argmax())
    return Part(sample, start, start + frames, frames)


def joined_pairs(splicer: Splicer) -> Iterator[Captioned]:
    """Yields two clips in a row, captioned "A, then B", which teaches the order of any actions."""
    rng, actions = np.random.default_rng(0), list(_single_actions(splicer.data))
    for _ in range(_count(splicer.data, PAIRS_A_SAMPLE, MOST_PAIRS) if actions[1:] else 0):
        (one, earlier), (other, later) = (actions[n] for n in rng.choice(len(actions), 2, False))
        parts = [_liveliest(splicer, n, int(rng.integers(*PART_FRAMES))) for n in (one, other)]
        caption = f"{earlier}{one_of(CONNECTIVES, rng)}{SUBJECT.sub('', later)}."
        yield Captioned(paraphrased(caption, rng), Splice(parts))


def _whole_clips(splicer: Splicer, rng: np.random.Generator) -> Iterator[Captioned]:
    """Yields real clips under their descriptions, and under people's captions with a detail."""
    actions, count = dict(_single_actions(splicer.data)), _count(splicer.data, 1, MOST_WHOLE_CLIPS)
    for number in sorted(rng.permutation(len(splicer.samples))[:count].tolist()):
        frames = splicer.samples[number].length
        seen = Seen.of(splicer.real_joints(number), splicer.skeleton)
        whole = Splice([Part(number, 0, frames, frames)])
        if len(course_of(seen)) <= 2:
            yield Captioned(described(seen, rng), whole, attributes_of(seen))
        if number in actions and (caption := detailed(actions[number], seen, rng)):
            yield Captioned(paraphrased(caption, rng), whole)


def _lengthened_gaits(drawing: Drawing, count: int) -> Iterator[Captioned]:
    """Yields cycles at any length, under people's captions of the straight gaits that they are of.

    A real clip is long because its actor waits before and after. From those alone, a model
    learns to stand for much of a long walk or run.
    """
    splicer, rng, captions, gaits = drawing.stock.splicer, drawing.rng, defaultdict(list), Shelf()
    for number, caption in _single_actions(splicer.data):
        captions[number].append(caption)
    for cycle in drawing.stock.cycles.examples(*JOURNEYS):
        if cycle.sample in captions and not cycle.action.side:
            seen = Seen.of(splicer.real_joints(cycle.sample), splicer.skeleton)
            if len(course_of(seen)) == 1:
                gaits.add(cycle)
    for _ in range(count if gaits else 0):
        cycle = gaits.draw(rng)
        seen = Seen.of(splicer.joints(splice := drawing.lengthened(cycle)), splicer.skeleton)
        # A slight bend adds up over many cycles.
        if [(action.kind, action.side) for action in seen.legs] == [(cycle.action.kind, "")]:
            yield Captioned(paraphrased(one_of(captions[cycle.sample], rng), rng), splice)


def described_clips(splicer: Splicer) -> Iterator[Captioned]:
    """Each splice is described as it comes out, so its caption is true whatever was meant."""
    rng = np.random.default_rng(0)
    yield from _whole_clips(splicer, rng)
    count = _count(splicer.data, DESCRIBED_A_SAMPLE, MOST_DESCRIBED)
    drawing = Drawing(Stock(splicer), rng)
    yield from _lengthened_gaits(drawing, round(LENGTHENED_SHARE * count))
    splices = drawing.splices(count)
    progress = Progress("clip", len(splices))
    for number, splice in enumerate(splices, 1):
        seen = Seen.of(splicer.joints(splice), splicer.skeleton)
        if len(course_of(seen)) <= 2:
            yield Captioned(described(seen, rng), splice, attributes_of(seen))
        progress.update(number)
