"""The judge of obedience is right, and stands apart from all that a model is trained on."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from puppet import Puppet
from surefoot.captions import paraphrases, rewording
from surefoot.mocap.describing import wording
from surefoot.mocap.describing.actions import Seen
from surefoot.mocap.describing.figure import Action
from surefoot.mocap.skeleton import HUMANML3D
from surefoot.motion_lm.obedience.body import Body
from surefoot.motion_lm.obedience.pairs import KINDS
from surefoot.motion_lm.obedience.scoring import kinds_shown, obedience

UP = ["left", "right"], 2.9
RIGHT_MOTIONS = {
    ("sides", 0): (lambda p: p.walk(8, turn=0.2), lambda p: p.walk(8, turn=-0.2)),
    ("sides", 1): (lambda p: p.walk(2, way=(1, 0, 0)), lambda p: p.walk(2, way=(-1, 0, 0))),
    ("limbs", 0): (lambda p: p.raise_arms("left"), lambda p: p.raise_arms("right")),
    ("limbs", 2): (lambda p: p.kick("left"), lambda p: p.kick("right")),
    ("directions", 0): (lambda p: p.walk(4), lambda p: p.walk(4, way=(0, 0, -1))),
    ("directions", 2): (lambda p: p.walk(12, turn=0.5), lambda p: p.walk(12, turn=-0.5)),
    ("heights", 1): (lambda p: p.kick("left", 1, 115), lambda p: p.kick("left", 1, 50)),
    ("heights", 3): (lambda p: p.walk(6), lambda p: p.walk(6, height=0.7)),
    ("sizes", 0): (lambda p: p.walk(6, 0.75), lambda p: p.walk(6, 0.35)),
    ("sizes", 2): (lambda p: p.jump(1, 1.5), lambda p: p.jump(1, 0.4)),
    ("sizes", 3): (lambda p: p.turn(360), lambda p: p.turn(90)),
    ("counts", 0): (lambda p: p.jump(3), lambda p: p.jump(1)),
    ("counts", 1): (lambda p: p.walk(5), lambda p: p.walk(2)),
    ("counts", 2): (lambda p: p.kick("left", 2), lambda p: p.kick("left")),
    ("counts", 3): (lambda p: p.squat(3), lambda p: p.squat(1)),
    ("pace", 0): (lambda p: p.walk(8, seconds=0.4), lambda p: p.walk(8, seconds=0.7)),
    ("order", 1): (lambda p: p.walk(4).jump(1), lambda p: p.jump(1).walk(4)),
    ("order", 3): (
        lambda p: p.kick("left").raise_arms("left"),
        lambda p: p.raise_arms("left").kick("left"),
    ),
    ("two_at_once", 1): (lambda p: p.move_arms(*UP).walk(8), lambda p: p.move_arms(*UP).wait(3)),
    ("denials", 1): (lambda p: p.walk(8), lambda p: p.walk(8, length=0)),
    ("denials", 2): (lambda p: p.jump(1), lambda p: p.wait(2)),
}


@pytest.mark.parametrize(("kind", "number"), RIGHT_MOTIONS)
def test_a_pair_passes_only_if_both_motions_are_right(kind, number):
    pair = KINDS[kind][number]
    moves = RIGHT_MOTIONS[kind, number]
    first, second = (pair.measure(Body(move(Puppet()).joints, HUMANML3D)) for move in moves)
    assert pair.rule(first, second)
    assert not any(pair.rule(*both) for both in ((second, first), (first, first), (second, second)))


def test_a_model_that_ignores_the_text_scores_nothing():
    clip = Puppet().walk(4).jump(1).raise_arms("left").clip
    deaf = SimpleNamespace(skeleton=HUMANML3D, generate=lambda texts, *_: [clip] * len(texts))
    scores = obedience(deaf, KINDS, 2)
    assert {name: score["mean"] for name, score in scores.items()} == dict.fromkeys(
        [*KINDS, "mean"], 0
    )


def test_a_kind_that_the_clips_never_show_is_left_out():
    walks = [Puppet().walk(8, seconds=seconds).clip for seconds in (0.4, 0.7)]
    assert kinds_shown(walks, HUMANML3D) == ["pace"]
    kicks = [Puppet().kick(side).clip for side in ("left", "right")]
    assert "limbs" in kinds_shown(walks + kicks, HUMANML3D)


def runs_of_words(text, length=5):
    words = re.findall(r"[a-z]+", text.lower())
    return {tuple(words[start : start + length]) for start in range(len(words) - length + 1)}


PROMPTS = [pair.prompt(side) for pairs in KINDS.values() for pair in pairs for side in (0, 1)]


def test_no_prompt_shares_its_subject_or_five_words_with_what_the_templates_can_say():
    subjects = {re.match(r"(?:first )?\w+ (\w+)", prompt)[1] for prompt in PROMPTS}
    assert subjects.isdisjoint([*paraphrases.ACTORS, *" ".join(rewording.SUBJECTS).split()])
    rng, said = np.random.default_rng(0), set()
    keys = [key.split() for key in (*wording.VERBS, *wording.MODIFIERS)]
    kinds = [key[0] for key in keys if len(key) == 1 and key[0] in wording.VERBS]
    tags = [key[0] for key in keys if len(key) == 1 and key[0] in wording.MODIFIERS]
    tags = [tag for tag in tags if tag not in ("side", "tight", "wide")]
    for side in ("left", "right", "both") * 3000:
        legs, arms = (
            Action(str(rng.choice(kinds)), start, start + 30, tuple(rng.choice(tags, 1)), side, 2)
            for start in (0, rng.choice([0, 40]))
        )
        said |= runs_of_words(wording.described(Seen([legs], [arms], 70, ""), rng))
    assert len(said) > 50_000
    assert [prompt for prompt in PROMPTS if runs_of_words(prompt) & said] == []


def test_no_prompt_is_among_the_yardsticks_captions(shared):
    captions = Path(shared, "data/humanml3d-cmu/captions.tsv").read_text("utf-8").lower()
    assert [prompt for prompt in PROMPTS if prompt.split(" ", 1)[1] in captions] == []
