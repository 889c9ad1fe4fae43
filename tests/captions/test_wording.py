"""Which captions are mirrored, and which hold for each piece of a long take."""

import pytest

from surefoot.captions.english import holds_throughout
from surefoot.captions.language import Language
from surefoot.captions.mirroring import mirror_caption


@pytest.mark.parametrize(
    ("caption", "mirrored"),
    [
        ("Left hand, RIGHT foot, upright, leftwards", "Right hand, LEFT foot, upright, rightwards"),
        ("clockwise, counter-clockwise, anticlockwise", "counterclockwise, clockwise, clockwise"),
        ("spins counter clock wise", "spins clockwise"),
        ("walk_left, turnRight, RightHand", "walk_right, turnLeft, LeftHand"),
        ("he left the room and turned left", "he left the room and turned right"),
        ("raises the right arm right away", "raises the left arm right away"),
        ("turns right after two steps", "turns left after two steps"),
        ("sways from left to right", "sways from right to left"),
        ("bends the left knee at a right angle", "bends the right knee at a right angle"),
        ("steps right, then left", "steps left, then right"),
        ("walk, left", "walk, right"),
        ("punches with his right", "punches with his left"),
    ],
)
def test_a_mirror_swaps_each_side_and_no_other_word(caption, mirrored):
    assert mirror_caption(caption) == mirrored


@pytest.mark.parametrize(
    "caption",
    [
        "he left the room",
        "a dancer left the stage",
        "she quickly left",
        "picks up what was left behind",
        "turns right away",
        "stands right in front of a door",
        "sits down right there",
        "gets up and is all right",
        "a bright, upright walk",
    ],
)
def test_left_and_right_stay_where_they_name_no_side(caption):
    assert mirror_caption(caption) == caption


@pytest.mark.parametrize(
    "caption",
    [
        "waved and left",
        "walks right up to the door",
        "holds it the right way",
        "kick L",
        "lifts the rigth arm",
        "walks towards 3 o'clock",
        "circles couter clockwise",
    ],
)
def test_a_caption_that_leaves_a_side_in_doubt_has_no_mirror(caption):
    assert mirror_caption(caption) is None


@pytest.mark.parametrize("among_english", [True, False])
@pytest.mark.parametrize(
    "caption",
    [
        "hebt den linken Arm",
        "eine Person winkt mit der rechten Hand",
        "Kick links",
        "lève le bras gauche",
        "levanta la mano derecha",
        "podnosi lewą rękę",
        "anainua mkono wa kushoto",
        "поднимает левую руку",
        "左手を上げる",
    ],
)
def test_other_languages_are_not_taken_for_english(caption, among_english):
    assert not Language("auto", among_english).is_english(caption)


def test_a_bare_name_has_the_language_of_its_table():
    assert Language.of(["walks forward", "waves", "cartwheel"], "auto").is_mostly_english
    assert not Language.of(["geht vorwärts", "winkt", "walks forward"], "auto").is_mostly_english
    assert Language("auto", True).is_english("cartwheel")
    assert not Language("auto", False).is_english("winkt")
    assert Language("auto", False).is_english("raises the left arm")


@pytest.mark.parametrize(
    ("caption", "holds"),
    [
        ("Zombie", True),
        ("walk, angry", True),
        ("a person walks slowly in a circle", True),
        ("jogs back and forth while swinging the arms", True),
        ("sits on a chair", True),
        ("walks in, sits, then lies down", False),
        ("walks in and sits", False),
        ("walk to run", False),
        ("unscrew bottle, drink soda", False),
        ("lies down", False),
        ("jumps three times", False),
        ("picks up a box", False),
        ("dances, mops, sneezes", False),
    ],
)
def test_only_a_lasting_caption_holds_for_each_piece(caption, holds):
    assert holds_throughout(caption, english=True) == holds


def test_of_other_languages_only_a_name_holds_for_each_piece():
    assert holds_throughout("Tango", english=False)
    assert not holds_throughout("kommt herein und setzt sich", english=False)
    assert not holds_throughout("歩いてから座る", english=False)
