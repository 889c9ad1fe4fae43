"""Descriptions say what the joints show."""

import csv
import re

import numpy as np
import pytest

from puppet import Puppet
from surefoot.captions.file_names import captions_of_names
from surefoot.config.sections.dataset import CaptureSettings
from surefoot.mocap.describing.actions import Seen
from surefoot.mocap.describing.attributes import VALUES, attributes_of
from surefoot.mocap.describing.wording import course_of, described, detailed
from surefoot.mocap.features import canonical, mirror
from surefoot.mocap.importing.capture import read_capture
from surefoot.mocap.skeleton import HUMANML3D


def seen(puppet):
    return Seen.of(puppet.joints, HUMANML3D)


def only(puppet):
    ((action,),) = course_of(seen(puppet))
    return action


def wordings(puppet, count=200):
    found, rng = seen(puppet), np.random.default_rng(0)
    return [described(found, rng) for _ in range(count)]


@pytest.mark.parametrize("count", [1, 2, 3, 5])
def test_jumps_kicks_squats_and_steps_are_counted(count):
    assert only(Puppet().jump(count))[::5] == ("jump", count)
    assert only(Puppet().kick("left", count))[::5] == ("kick", count)
    assert only(Puppet().squat(count).wait(1))[::5] == ("squat", count)
    assert only(Puppet().walk(count + 1))[::5] == ("walk", count + 1)


@pytest.mark.parametrize(("side", "sign"), [("left", 1), ("right", -1)])
def test_sides_are_the_bodys_own_wherever_it_faces(side, sign):
    for heading in (0, 100, 200):
        puppet = (
            Puppet()
            .turn(heading)
            .kick(side)
            .raise_arms(side)
            .turn(90 * sign)
            .walk(8, turn=0.2 * sign)
        )
        actions = [group[0] for group in course_of(seen(puppet))][-4:]
        assert [(a.kind, a.side) for a in actions] == [
            (kind, side) for kind in ("kick", "raise_arm", "turn", "walk")
        ]
        mirrored = Seen.of(mirror(puppet.joints), HUMANML3D)
        assert side not in [group[0].side for group in course_of(mirrored)][-4:]


@pytest.mark.parametrize(
    ("move", "tags"),
    [
        (lambda p: p.walk(8), {"forward", "straight", "steady", "stopping"}),
        (lambda p: p.walk(8, way=(0, 0, -1)), {"backward"}),
        (lambda p: p.walk(6, 0.3, way=(1, 0, 0)), {"leftward"}),
        (lambda p: p.walk(8, 0.3), {"slow", "short_steps"}),
        (lambda p: p.walk(8, 0.75, 0.5), {"fast", "long_steps"}),
        (lambda p: p.walk(8, height=0.72), {"crouched"}),
        (lambda p: p.walk(12, 0.3, turn=0.5), {"circling", "tight"}),
        (lambda p: p.walk(16, 0.6, turn=0.35), {"circling", "wide"}),
        (lambda p: p.jump(1), {"on_the_spot"}),
        (lambda p: p.jump(1, 0.5), {"forward", "short"}),
        (lambda p: p.jump(1, 1.6), {"forward", "far"}),
        (lambda p: p.kick("left", degrees=55), {"low"}),
        (lambda p: p.kick("left", degrees=115), {"high"}),
        (lambda p: p.turn(180), {"half"}),
        (lambda p: p.turn(-360), {"full"}),
        (lambda p: p.raise_arms("left", "right"), {"overhead"}),
    ],
)
def test_ways_paces_heights_and_distances_are_found(move, tags):
    assert set(only(move(Puppet())).tags) >= tags


def test_what_happens_at_once_is_told_from_what_happens_in_turn():
    at_once = Puppet().move_arms(["left"], 2.9).walk(8)
    assert [[a.kind for a in g] for g in course_of(seen(at_once))] == [["walk", "raise_arm"]]
    in_turn = Puppet().raise_arms("left").walk(6).jump(1)
    assert [[a.kind for a in g] for g in course_of(seen(in_turn))] == [
        ["raise_arm"],
        ["walk"],
        ["jump"],
    ]


def test_wordings_differ_and_never_contradict_the_motion():
    said = wordings(Puppet().kick("left", 3))
    assert len(set(said)) > 190
    assert sum("left" in each for each in said) > 150
    for each in said:
        assert re.search(r"\b(three|3)\b", each)
        assert not re.search(
            r"right (leg|foot)|twice|(?<!without )once\b(?! the| again)|[A-Z]{3}|[~|()]", each
        )


def test_the_order_of_two_actions_is_kept_however_it_is_put():
    for each in wordings(Puppet().kick("left").squat(1).wait(1)):
        kick = re.search(r"kick|strik|punt|shoot|lash|swing|snap|driv", each).start()
        squat = re.search(r"squat|crouch|duck|bend|dip|bob", each).start()
        is_turned = re.search(
            r"(?<!and )(?<=\w )after (?!that)|^([\w ]+, )*before |but first|he has finished|until",
            each,
        )
        assert (kick < squat) != bool(is_turned), each


def test_a_description_denies_only_what_does_not_happen():
    denials = [
        re.search(r"(?:\bnot|never|instead of) (\w+)", each) for each in wordings(Puppet().jump(1))
    ]
    assert len(denied := [each[1] for each in denials if each]) > 5
    assert not [word for word in denied if re.match("jump|leap|hop|leav", word)]


def test_a_walk_in_a_crouch_is_never_said_to_be_without_one():
    said = wordings(Puppet().walk(6, height=0.65), 600)
    assert sum("crouch" in each for each in said) > 50
    denial = (
        r"(\bnot|\bno|n't|never|without|instead of|from|than) (a |any |to )?(squat|crouch|bend)"
    )
    assert not [each for each in said if re.search(denial, each)]


def test_an_upright_walk_is_called_sneaking_only_in_training_and_with_its_posture():
    puppet, verbs = Puppet().walk(8, 0.3, height=0.94), "sneak|creep|skulk|prowl|slink|stalk"
    assert {"slow", "upright"} <= set(only(puppet).tags)
    posture = "upright|erect|straight.back|up straight|height|posture|tall|without|head (up|held)"
    assert len(sneaking := [each for each in wordings(puppet) if re.search(verbs, each)]) > 20
    assert [each for each in sneaking if not re.search(posture, each)] == []
    found, rng = seen(puppet), np.random.default_rng(0)
    assert not any(re.search(verbs, described(found, rng, plainly=True)) for _ in range(200))


def test_a_persons_caption_gains_the_side_that_it_leaves_out():
    found, rng = seen(Puppet().raise_arms("left")), np.random.default_rng(0)
    assert re.fullmatch(r"a man greets \w+ \w+ left \w+", detailed("a man greets.", found, rng))
    assert detailed("a man greets with his left hand", found, rng) is None


def test_file_names_give_their_words_without_the_bookkeeping():
    names = "Acme_Walk_Fwd_01", "Acme_TurnL_take3", "acme_02_01", "ACME run in place", "Acme_R_2"
    assert captions_of_names(names) == ["walk forward", "turn left", "", "run in place", ""]
    assert captions_of_names(["gehen_links", "salsa"]) == ["", "salsa"]


SAID = {
    "turn": r"\bturns? (?:around )?(?:to )?(?:the |his |her |their )?(left|right)\b",
    "kick": r"\bkick\w*\b.*\b(left|right) (?:leg|foot)",
    "raise_arm": r"\b(?:raises|lifts|waves)(?: with)? \w+ (left|right) (?:arm|hand)",
    "walk": r"\b(?:walks|steps|runs|jogs) (forward|backward)",
}


def test_descriptions_agree_with_peoples_captions_on_sides_and_directions(shared):
    """A clip counts where its captions name one side or way for an action, and so do its joints."""
    folder, by_clip, agreed = shared / "data/humanml3d-cmu", {}, []
    with (folder / "captions.tsv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            key = row["id"], round(20 * float(row["start"])), round(20 * float(row["end"]))
            by_clip[key] = f"{by_clip.get(key, '')}\n{row['caption'].lower()}"
    for (take, start, end), text in list(by_clip.items())[::3]:
        said = {kind: set(re.findall(pattern, text)) for kind, pattern in SAID.items()}
        if not any(said.values()):
            continue
        joints = read_capture(folder / f"{take}.bvh", CaptureSettings()).joints[start : end + 1]
        found = Seen.of(canonical(joints, HUMANML3D), HUMANML3D)
        gaits = [a for a in found.legs if a.kind in ("walk", "run")]
        shown = {
            "turn": {a.side for a in found.legs if a.kind == "turn" or a in gaits},
            "kick": {a.side for a in found.legs if a.kind == "kick"},
            "raise_arm": {a.side for a in found.arms},
            "walk": {a.tags[0] for a in gaits} & {"forward", "backward"},
        }
        for kind, words in said.items():
            if len(words) == len(own := shown[kind] - {"", "both"}) == 1:
                agreed.append(words == own)
    assert len(agreed) > 200
    assert np.mean(agreed) > 0.9


def test_attributes_tell_the_first_action_from_the_last_and_the_legs_from_the_arms():
    attributes = attributes_of(seen(Puppet().kick("left", 2).wait(1).raise_arms("right")))
    assert set(attributes) >= {
        *(f"first legs {value}" for value in ("kick", "left", "2 times", "2 in turn")),
        *("first arms idle", "last legs stand", "last arms raise_arm", "last arms right"),
    }
    assert {"last legs kick", "first arms raise_arm", "first legs right"}.isdisjoint(attributes)
    assert {name.split(" ", 2)[2] for name in attributes} <= set(VALUES)
