"""Made-up motions whose sides, counts and distances are known exactly, as joints [T, 22, 3]."""

import numpy as np

from surefoot.mocap import features
from surefoot.mocap.skeleton import BONE_METRES, HUMANML3D

FPS, STANDING = 20, 0.87
SIGN = {"left": 1, "right": -1}
LEGS, ARMS = (
    {"left": (1, 4, 7, 10), "right": (2, 5, 8, 11)},
    {"left": (16, 18, 20), "right": (17, 19, 21)},
)


def eased(frames):
    return np.sin(np.linspace(0, np.pi / 2, frames + 1)[1:]) ** 2


def arch(frames):
    return np.sin(np.linspace(0, np.pi, frames + 1)[1:])


class Puppet:
    """Each move adds frames. It starts at the origin, facing +z, with its left towards +x."""

    def __init__(self):
        self.place, self.heading, self.frames = np.zeros(3), 0.0, []
        self.feet = {side: np.array([0.1 * sign, 0.06, 0]) for side, sign in SIGN.items()}
        self.arms = dict.fromkeys(SIGN, 0.1)  # radians from hanging
        self.wait(0.8)

    def turned(self, vector):
        cos, sin = np.cos(self.heading), np.sin(self.heading)
        return np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]]) @ vector

    def _frame(self, height=STANDING, lifts=None):
        pose = np.zeros((22, 3))
        pose[0] = np.add(self.place, (0, height, 0))
        for parent, child in HUMANML3D.bones:
            bone = self.turned(HUMANML3D.rest_directions[child]) * BONE_METRES[child]
            pose[child] = pose[parent] + bone
        for side, (hip, knee, ankle, toe) in LEGS.items():
            pose[ankle] = self.feet[side] + (lifts or {}).get(side, 0)
            half = np.linalg.norm(pose[ankle] - pose[hip]) / 2
            bend = self.turned([0, 0, np.sqrt(max(0.41**2 - half**2, 1e-4))])
            pose[knee] = (pose[hip] + pose[ankle]) / 2 + bend
            pose[toe] = pose[ankle] + self.turned([0, -0.05, 0.13])
        for side, (shoulder, elbow, wrist) in ARMS.items():
            pose[shoulder] = pose[9] + self.turned([0.19 * SIGN[side], 0.15, 0])
            arm = self.turned([0.01, -np.cos(self.arms[side]), np.sin(self.arms[side])])
            pose[elbow], pose[wrist] = pose[shoulder] + 0.26 * arm, pose[shoulder] + 0.53 * arm
        self.frames.append(pose)

    def wait(self, seconds):
        for _ in range(round(seconds * FPS)):
            self._frame()
        return self

    def walk(self, steps, length=0.55, seconds=0.55, way=(0, 0, 1), turn=0.0, height=STANDING):
        """Takes so many steps, and then brings the feet together. `turn` is in radians a step."""
        frames = round(seconds * FPS)
        for number in range(steps + 1):
            side = list(SIGN)[number % 2]
            share = 0.5 if number in (0, steps) else 1
            start, lead = self.feet[side], 0 if number == steps else length / 2
            for done, lift in zip(eased(frames), arch(frames), strict=True):
                self.heading += turn / frames
                self.place = self.place + self.turned(way) * share * length / frames
                stance = self.turned(np.array([0.1 * SIGN[side], 0.06, 0]) + np.multiply(way, lead))
                self.feet[side] = start + done * (self.place + stance - start)
                self._frame(height, {side: (0, 0.09 * lift, 0)})
        return self.wait(0.8)

    def turn(self, degrees):
        for step in np.diff(eased(30), prepend=0):
            self.heading += np.radians(degrees) * step
            self.feet = {s: self.place + self.turned([0.1 * n, 0.06, 0]) for s, n in SIGN.items()}
            self._frame()
        return self.wait(0.8)

    def squat(self, times, depth=0.4, frames=26):
        for dip in np.tile(arch(frames) ** 2, times):
            self._frame(STANDING - depth * dip)
        return self.wait(0.3)

    def jump(self, times, metres=0.0):
        for _ in range(times):
            self.squat(1, 0.12, 8)
            for lift in 0.28 * arch(10):
                step = self.turned([0, 0, metres / 10])
                self.place, self.feet = (
                    self.place + step,
                    {s: f + step for s, f in self.feet.items()},
                )
                self._frame(STANDING + lift, dict.fromkeys(SIGN, (0, lift, 0)))
        return self.wait(0.8)

    def kick(self, side, times=1, degrees=80):
        for _ in range(times):
            for angle in np.radians(degrees) * arch(14):
                swing = 0.8 * self.turned([0, 1 - np.cos(angle), np.sin(angle)])
                self._frame(lifts={side: swing})
            self.wait(0.8)
        return self

    def move_arms(self, sides, radians):
        start = dict(self.arms)
        for done in eased(14):
            self.arms |= {side: start[side] + done * (radians - start[side]) for side in sides}
            self._frame()
        return self

    def raise_arms(self, *sides):
        return self.move_arms(sides, 2.9).wait(0.4).move_arms(sides, 0.1).wait(0.8)

    @property
    def joints(self):
        return np.array(self.frames)

    @property
    def clip(self):
        return features.extract(features.canonical(self.joints, HUMANML3D), HUMANML3D)
