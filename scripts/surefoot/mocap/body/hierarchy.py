"""Finds a body's joints in a BVH hierarchy, from the user's map, from names and from its shape."""

import json
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import get_args

import numpy as np

from surefoot.config.sections.dataset import BodyJoint
from surefoot.disk.arrays import Floats
from surefoot.errors import UserError
from surefoot.mocap.body.names import meanings, without_namespace
from surefoot.mocap.body.orientation import unit
from surefoot.mocap.formats.bvh.parser import Joint

LEG, ARM = ("hip", "knee", "ankle"), ("shoulder", "elbow", "wrist")
BODY_JOINTS: tuple[str, ...] = get_args(BodyJoint)
OPTIONAL = {"left_toe", "right_toe"}
BONES = [
    ("neck", "head"),
    *(
        (f"{side}_{inner}", f"{side}_{outer}")
        for side in ("left", "right")
        for inner, outer in (*pairwise((*LEG, "toe")), *pairwise(ARM))
    ),
]
ALONG_SHIN = np.cos(np.radians(30))


class UnknownJointsError(UserError):
    def __init__(self, message: str, template: str) -> None:
        super().__init__(message)
        self.template = template
        """A joint map for the user to fill in."""


class Hierarchy:
    def __init__(self, joints: list[Joint], joint_map: Mapping[str, str | None]) -> None:
        self.joints, self.meanings = joints, meanings(tuple(joint.name for joint in joints))
        self.found: dict[str, int] = {}
        """The joints found so far, by the names of a joint map."""
        for ours, theirs in joint_map.items():
            if theirs:
                self.found[ours] = self._called(theirs, ours)
        for limb in (LEG, ARM):
            self._find_limbs(limb)
        for side in ("left", "right"):
            self._find_toe(side)
        if {"left_shoulder", "right_shoulder"} <= self.found.keys():
            self._find_head_and_neck()
        if missing := [name for name in BODY_JOINTS if name not in {*self.found, *OPTIONAL}]:
            raise self.unknown(f"its joints' names do not show the {', '.join(missing)}")
        if len(set(self.found.values())) < len(self.found):
            raise self.unknown("one of its joints would stand for two")

    def _called(self, name: str, ours: str) -> int:
        for spelling in (str, lambda name: without_namespace(name).casefold()):
            for number, joint in enumerate(self.joints):
                if spelling(joint.name) == spelling(name):
                    return number
        raise self.unknown(f"joint_map has {name!r} as {ours}, and it has no such joint")

    def path_to(self, joint: int) -> list[int]:
        path = [joint]
        while self.joints[path[-1]].parent >= 0:
            path.append(self.joints[path[-1]].parent)
        return path[::-1]

    def below_fork(self, joint: int, other: int) -> list[int]:
        """Returns the path to `joint` from where it leaves that to `other`."""
        shared = set(self.path_to(other))
        return [number for number in self.path_to(joint) if number not in shared]

    @property
    def above_legs(self) -> list[int]:
        """Returns the path from the root to the joint that carries both legs and the trunk."""
        paths = (self.path_to(self.found[name]) for name in ("left_hip", "right_hip", "neck"))
        return sorted(set.intersection(*map(set, paths)))

    @property
    def detached(self) -> dict[int, int]:
        """Returns the joints that the hierarchy hangs elsewhere than the body does, as it does IK
        feet. Each has the joint that should carry it, and inner ones come first.
        """
        bones = ([self.found.get(name) for name in bone] for bone in BONES)
        return {
            outer: inner
            for inner, outer in bones
            if inner is not None and outer is not None and inner not in self.path_to(outer)
        }

    def _children(self, joint: int) -> list[int]:
        return [number for number, child in enumerate(self.joints) if child.parent == joint]

    def _below(self, joint: int) -> list[int]:
        below = [joint]
        for number in range(joint + 1, len(self.joints)):  # A file lists them in depth.
            if self.joints[number].parent < joint:
                break
            below.append(number)
        return below[1:]

    def _named(self, side: str | None, part: str, among: Iterable[int] | None = None) -> int | None:
        among = range(len(self.joints)) if among is None else among
        return next((n for n in among if self.meanings[n][:2] == (side, part)), None)

    def _note(self, name: str, *candidates: int | None) -> None:
        if (first := next((n for n in candidates if n is not None), None)) is not None:
            self.found.setdefault(name, first)

    def _first_away_from(self, joint: int | None) -> int | None:
        below = [] if joint is None else self._below(joint)
        return next(
            (n for n in below if self.joints[n].offset.any() and not self.meanings[n].is_helper),
            None,
        )

    def _find_limbs(self, parts: tuple[str, str, str]) -> None:
        """Finds limbs from the end inwards. A joint of unknown name is the next one's parent."""
        for side in ("left", "right"):
            middle = self.found.get(f"{side}_{parts[1]}", self._named(side, parts[1]))
            self._note(
                f"{side}_{parts[2]}", self._named(side, parts[2]), self._first_away_from(middle)
            )
        if not all(f"{side}_{parts[2]}" in self.found for side in ("left", "right")):
            return
        for side, other in (("left", "right"), ("right", "left")):
            outer = self.found[f"{side}_{parts[2]}"]
            first, middle = (self.found.get(f"{side}_{p}", self._named(side, p)) for p in parts[:2])
            middle = self._first_away_from(first) if middle is None else middle
            if middle is not None and not any(
                n in (first, middle) or self.meanings[n].part in parts[:2]
                for n in self.path_to(outer)
            ):
                outer = self.found[f"{side}_{parts[1]}"] = middle  # The end is an IK bone.
            own = self.below_fork(outer, self.found[f"{other}_{parts[2]}"])
            for part in parts[1::-1]:
                chain = [n for n in own if n < outer and not self.meanings[n].is_helper]
                self._note(f"{side}_{part}", self._named(side, part, chain), *chain[-1:])
                outer = self.found.get(f"{side}_{part}", 0)

    def _find_toe(self, side: str) -> None:
        if (ankle := self.found.get(f"{side}_ankle")) is not None:
            named = self._named(side, "toe", self._below(ankle))
            toe = self._first_away_from(ankle) if named is None else named
            # Some rigs put a joint straight under the ankle, and the toe beyond it.
            onwards = [] if toe is None else [toe, *self._below(toe)]
            self._note(f"{side}_toe", *(n for n in onwards if self.leaves_shin(side, n)), toe)

    def _at_rest(self, joint: int) -> Floats:
        return np.asarray(np.sum([self.joints[n].offset for n in self.path_to(joint)], 0))

    def leaves_shin(self, side: str, joint: int) -> bool:
        """Returns whether the joint lies off the shin's line in the rest pose."""
        ankle = self.found[f"{side}_ankle"]
        above = self.detached.get(ankle, self.joints[ankle].parent)
        knee, start, end = map(self._at_rest, (above, ankle, joint))
        return bool(unit(end - start) @ unit(start - knee) < ALONG_SHIN)

    def _find_head_and_neck(self) -> None:
        left, right = self.found["left_shoulder"], self.found["right_shoulder"]
        arms = {*self.below_fork(left, right), *self.below_fork(right, left)}
        chest = [n for n in self.path_to(left) if n not in arms][-1]
        # Unnamed, the head ends the longest unbranched chain that leaves the chest.
        chain = sorted(set(self._children(chest)) - arms, key=lambda n: (len(self._below(n)), -n))[
            -1:
        ]
        while chain and len(next_ones := self._children(chain[-1])) == 1:
            if len(chain) > 1 and not self.joints[next_ones[0]].name:
                break
            chain += next_ones
        self._note("head", self._named(None, "head"), *chain[1:][-1:])
        if "head" in self.found:
            head = self.found["head"]
            above_arms = self.below_fork(head, left)[:-1]
            # Some rigs hang the arms on the neck, and some have no neck.
            self._note("neck", *above_arms[:1], *self.path_to(head)[-2:-1])

    def unknown(self, why: str) -> UserError:
        """Returns the error that offers a joint map, if the joints' names are readable."""
        if any("\N{REPLACEMENT CHARACTER}" in joint.name for joint in self.joints):
            return UserError(
                f"{why}. Its joints' names are in another encoding: set `encoding` to that, such "
                "as shift_jis, gbk or cp1252"
            )

        def quoted(number: int) -> str:
            return json.dumps(self.joints[number].name, ensure_ascii=False)

        named = {ours: n for ours, n in self.found.items() if self.joints[n].name}
        lines = [
            "# Write the file's name for each joint, and set the source's `joint_map` to "
            "this file.",
            "# What stays empty is looked for as usual. Shoulders and hips are where limbs start.",
            *(f"{ours}: {quoted(named[ours]) if ours in named else ''}" for ours in BODY_JOINTS),
            "",
            "# The file's joints:",
            *(
                f"# {'  ' * len(self.path_to(n))}{quoted(n)}"
                for n, j in enumerate(self.joints)
                if j.name
            ),
        ]
        return UnknownJointsError(why, "\n".join(lines) + "\n")
