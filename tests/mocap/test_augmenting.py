"""Spliced clips are sound, and show what they were cut to show."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from puppet import Puppet
from surefoot.captions.annotations import Annotation
from surefoot.mocap.augmenting.captioned import described_clips, joined_pairs
from surefoot.mocap.augmenting.drawing import Drawing
from surefoot.mocap.augmenting.splices import Part, Splice, Splicer, crossfaded, frames_of
from surefoot.mocap.augmenting.stock import Stock
from surefoot.mocap.describing.actions import Seen
from surefoot.mocap.features import recover_joints
from surefoot.mocap.samples import Sample
from surefoot.mocap.skeleton import HUMANML3D, LONGEST_CLIP


def splicer_of(clips):
    samples = [Sample(text, 0, len(clip), (Annotation.of(text),)) for text, clip in clips.items()]
    data = SimpleNamespace(skeleton=HUMANML3D, language="auto", splits={"train": samples})
    data.all, data.few = data.splits, False
    data.clip = lambda sample: clips[sample.id]
    return Splicer(data)


@pytest.fixture(scope="module")
def splicer():
    puppets = {
        "a person walks.": Puppet().walk(8),
        "the man jumps": Puppet().wait(1.5).jump(1).wait(1.5),
        "a person sits down, then stands up": Puppet().squat(1).wait(1),
        "jemand hebt den linken Arm": Puppet().move_arms(["left"], 2.9).wait(3),
    }
    return splicer_of({text: puppet.clip for text, puppet in puppets.items()})


def seen_in(splicer, splice):
    return Seen.of(recover_joints(splicer.clip(splice), HUMANML3D), HUMANML3D)


def test_a_whole_clip_comes_out_as_it_went_in(splicer):
    frames = splicer.samples[0].length
    joints = recover_joints(splicer.clip(Splice([Part(0, 0, frames, frames)])), HUMANML3D)
    assert_allclose(joints[:, 0], splicer.real_joints(0)[:, 0], atol=0.03)


def test_a_cycle_keeps_its_speed_at_any_length_and_takes_a_new_pace_and_a_turn(splicer):
    sample, cycle = Stock(splicer).cycles.draw(np.random.default_rng(0), "walk")
    for speed in (1, 1.5):
        path = splicer.joints(Splice([Part(sample, cycle.start, cycle.end, 190, speed)]))[::20, 0]
        assert_allclose(np.linalg.norm(np.diff(path, axis=0), axis=1), speed, rtol=0.1)
    turning = Splice([Part(sample, cycle.start, cycle.end, 190, turn=(6, 0, 1))])
    assert "circling" in seen_in(splicer, turning).legs[0].tags


def test_one_clips_arm_goes_on_anothers_legs(splicer):
    found = seen_in(splicer, Splice([Part(0, 0, 100, 100)], Part(3, 40, 70, 1), "left"))
    assert [(a.kind, a.side) for a in (*found.legs, *found.arms)] == [
        ("walk", ""),
        ("raise_arm", "left"),
    ]


def test_drawn_splices_fit_a_clip_and_show_other_counts_than_the_real_ones(splicer):
    splices = Drawing(Stock(splicer), np.random.default_rng(0)).splices(150)
    for splice in splices:
        clip = splicer.clip(splice)
        assert np.isfinite(clip).all()
        assert len(clip) == frames_of(splice.parts) <= LONGEST_CLIP
    actions = [action for splice in splices for action in seen_in(splicer, splice).legs]
    assert {action.times for action in actions if action.kind == "jump"} >= {1, 2, 3}


def test_a_persons_caption_of_a_walk_comes_with_clips_that_walk_from_end_to_end():
    clips = {"a person moonwalks": Puppet().wait(2).walk(8).wait(2).clip}
    splicer = splicer_of(clips | {f"takes {n} steps": Puppet().wait(2).clip for n in range(7)})
    cycles = [
        splice
        for caption, splice, _ in described_clips(splicer)
        if "moonwalk" in caption and splice.parts[0].start
    ]
    assert len({frames_of(each.parts) for each in cycles}) > 2
    for splice in cycles:
        steps = np.diff(splicer.joints(splice)[::20, 0], axis=0)
        assert_allclose(np.linalg.norm(steps, axis=1), 1, rtol=0.1)


def test_the_splices_are_the_same_each_time(splicer):
    assert list(described_clips(splicer)) == list(described_clips(splicer)) != []


def test_joined_captions_name_single_actions_in_the_order_of_their_clips(splicer):
    pairs = list(joined_pairs(splicer))
    assert {part.sample for each in pairs for part in each.splice.parts} == {0, 1}
    for caption, splice, _ in pairs:
        places = [
            caption.rindex(word) for word in ("walks", "leaps" if "leaps" in caption else "jumps")
        ]
        assert np.argsort(places).tolist() == [part.sample for part in splice.parts]
    assert list(joined_pairs(splicer_of({"a person walks": Puppet().walk(3).clip}))) == []


def test_a_crossfade_keeps_both_clips_and_makes_no_jump():
    joined = crossfaded(np.zeros((30, 1), np.float32), np.ones((40, 1), np.float32))
    assert (joined[:22] == 0).all()
    assert (joined[30:] == 1).all()
    assert np.diff(joined[:, 0]).max() < 0.2
