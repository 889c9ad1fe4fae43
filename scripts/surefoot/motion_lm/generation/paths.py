"""Leads the root along a path: by guidance through the VAE's decoder, and then by a correction.

A point on the floor is the complex number z + ix, so its angle is the heading about Y.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.ndimage import binary_opening, gaussian_filter1d, maximum_filter1d, minimum_filter1d
from torch import Tensor
from torch.nn import functional

from surefoot.animation.floor import grounded
from surefoot.animation.travel import Points, facing_of, moved, on_floor, smoothed
from surefoot.errors import UserError
from surefoot.mocap.features import HEADING_SMOOTHING, recover_joints, retarget
from surefoot.mocap.skeleton import BONE_METRES, HUMANML3D, Floats
from surefoot.motion_lm.generation.directing import Part, Steer, directed
from surefoot.motion_lm.model import MotionModel
from surefoot.runner.trainable import device_of, on_device

FPS = HUMANML3D.fps
STANDING, USUAL_SPEED, TOP_SPEED = 0.25, 1.0, 8.0  # in metres a second
TRIAL_FRAMES, TRIALS = 96, 4
CORNERS, STRIDE = 4, 10  # The frames over which corners are rounded, and strides averaged.
GUIDING_STEPS, LARGEST_CHANGE = 2, 0.25
TURNING = np.radians(45)
LONGEST_FLIGHT = 21  # frames
FLOOR, ABOVE_FLOOR = 0.03, 0.15  # The lowest joint's height in metres, on the floor and on a stair.
HEIGHT_WEIGHT = 5  # A metre above the floor weighs as much as an error of so many metres a second.


def ground_level(joints: Floats) -> Floats:
    """Returns the height of what the body stands on in each frame. A jump does not raise it."""
    return np.asarray(minimum_filter1d(joints[..., 1].min(1), LONGEST_FLIGHT))


class FreeMotion(NamedTuple):
    """What a text does without a path."""

    velocity: complex
    """How fast the body travels, and which way from where it faces."""
    climbs: bool
    turns: int = 0
    """1 if the body turns to its left in all trials, and -1 if to its right."""


def free_motions(model: MotionModel, texts: Sequence[str]) -> list[FreeMotion]:
    motions, rng = {}, np.random.default_rng(0)
    for text in dict.fromkeys(texts):
        clips = model.generate([text] * TRIALS, [TRIAL_FRAMES] * TRIALS, rng)
        made = [grounded(recover_joints(clip, HUMANML3D)) for clip in clips]
        highest = [ground_level(joints).max() for joints in made]
        angles = np.array([facing_of(joints, CORNERS)[-1] for joints in made])
        turns = int(np.sign(angles[0])) * bool(
            abs(np.median(angles)) > TURNING and (angles * angles[0] > 0).all()
        )
        trials = np.concatenate(clips)
        steps = gaussian_filter1d(FPS * (trials[:, 2] + 1j * trials[:, 1]), STRIDE)
        # Clips often wait before and after they travel.
        usual = steps[np.abs(steps) >= np.median(np.abs(steps))].mean()
        # Steps within a turn go sideways, and say nothing of where the body would travel.
        quarters = 0 if turns else np.round(np.angle(usual) / (np.pi / 2))
        velocity = abs(usual) * 1j**quarters if abs(usual) > STANDING else 0
        motions[text] = FreeMotion(velocity, bool(np.median(highest) > ABOVE_FLOOR), turns)
    return [motions[text] for text in texts]


@dataclass(frozen=True)
class Route:
    """Where the root is, and the angle that the body faces, in each frame."""

    places: Points
    facing: Floats
    keeps_to_floor: NDArray[np.bool]
    stands: NDArray[np.bool]
    """Where the path stands still, and the text decides the facing."""

    @classmethod
    def of(cls, points: Points, seconds: Floats | None, free: Sequence[FreeMotion]) -> Self:
        """Makes a route. Each frame's free motion shares out a path that has no times.

        A part that turns does so on the spot, unless its share of the path turns that way.
        """
        route, ends = (
            cls._following(points, seconds, free),
            np.cumsum([len(list(own)) for _, own in groupby(free)]),
        )
        standing = list(free)
        for start, end in pairwise([0, *ends]):
            if (
                free[start].turns
                and free[start].turns * (route.facing[end - 1] - route.facing[start]) < TURNING
            ):
                standing[start:end] = [free[start]._replace(velocity=0)] * (end - start)
        return (
            cls._following(points, seconds, standing)
            if any(each.velocity for each in standing)
            else route
        )

    @classmethod
    def _following(cls, points: Points, seconds: Floats | None, free: Sequence[FreeMotion]) -> Self:
        velocities, climbs, _ = map(np.array, zip(*free, strict=True))
        if seconds is None:
            reached = np.cumsum([0, *np.abs(np.diff(points))])
            pace = gaussian_filter1d(
                np.abs(velocities) if velocities.any() else np.ones(len(velocities)), CORNERS
            )
            progress = np.cumsum([0, *pace[:-1]])
            places = np.interp(progress * reached[-1] / progress[-1], reached, points)
        else:
            places = np.interp(np.arange(len(velocities)) / FPS, seconds, points)
        steps = np.gradient(places := smoothed(places, CORNERS))
        if (fastest := FPS * np.abs(steps).max()) > TOP_SPEED:
            raise UserError(
                f"The path asks for {fastest:.0f} m/s, and at most {TOP_SPEED:g} are followed. "
                "Give it more time, and check that it is in metres."
            )
        frames, travels = np.arange(len(places)), FPS * np.abs(steps) > 0.02
        if not travels.any():
            return cls(places, np.zeros(len(places)), ~climbs, ~travels)
        # Smoothing lets the root creep for a while after it has stopped, and before it sets off.
        stands = maximum_filter1d(binary_opening(~travels, np.ones(STRIDE, bool)), 4 * CORNERS + 1)
        # Someone who walks backwards faces where they came from.
        ahead = np.unwrap(np.angle(steps[travels]) - np.angle(velocities[travels]))
        facing = gaussian_filter1d(np.interp(frames, frames[travels], ahead), CORNERS)
        return cls(places, facing, ~climbs, stands)

    @property
    def heading(self) -> Floats:
        """Returns the features' heading, which is the facing smoothed over about two seconds."""
        ahead = gaussian_filter1d(np.exp(1j * self.facing), HEADING_SMOOTHING, mode="nearest")
        return np.asarray(np.unwrap(np.angle(ahead)))


def _guidance(model: MotionModel, route: Route) -> Steer:
    """Steers by rates and not by places, since an early error would outweigh all others.

    The feet are steered to the floor, or a long walk with many turns drifts into climbing.
    """
    vae, statistics, device = model.codec.vae, model.codec.statistics, device_of(model.network)
    vae.to(device)
    heading, frames = route.heading, len(route.places)
    velocity = FPS * np.diff(route.places) * np.exp(-1j * heading[1:])
    aside = (route.facing - heading)[:-1]
    goals = np.stack([FPS * np.diff(heading), velocity.imag, velocity.real, aside], dtype="f4")
    # The features' heading is smoothed, so a turn on the spot shows in it well before and after.
    faces = ~maximum_filter1d(route.stands, 2 * HEADING_SMOOTHING + 1)[:-1]
    weights = np.stack([faces, *np.ones((2, frames - 1)), faces], dtype="f4")
    wanted, counts, mean, std, lengths, keeps_to_floor = (
        on_device(torch.tensor(each), device)
        for each in (
            goals,
            weights,
            statistics.mean,
            statistics.std,
            [frames],
            route.keeps_to_floor[:-1],
        )
    )
    left, right = (HUMANML3D.positions.start + 3 * (hip - 1) for hip in (1, 2))
    feet = [HUMANML3D.positions.start + 3 * (joint - 1) + 1 for joint in HUMANML3D.contacts]

    def error(latents: Tensor) -> Tensor:
        made = vae.decode(latents[None] / model.usage.latent_scale, lengths, frames)[0, :-1]
        made = made * std + mean
        across = made[:, left : left + 3] - made[:, right : right + 3]
        rates = -2 * FPS * made[:, 0], FPS * made[:, 1], FPS * made[:, 2]
        gaps = torch.stack([*rates, torch.atan2(-across[:, 2], across[:, 0])]) - wanted
        gaps = functional.avg_pool1d(gaps * counts, STRIDE + 1, 1, STRIDE // 2)
        depth = -torch.stack([made[:, column] for column in feet]).amin(0, keepdim=True)
        ground = -functional.max_pool1d(depth, LONGEST_FLIGHT, 1, LONGEST_FLIGHT // 2)
        above = HEIGHT_WEIGHT * (ground - FLOOR).relu() * keeps_to_floor
        return gaps.square().sum() + above.square().sum()

    def steer(latents: Tensor) -> Tensor:
        for _ in range(GUIDING_STEPS):
            with torch.enable_grad():
                loss = error(leaf := latents.detach().requires_grad_())
                (slope,) = torch.autograd.grad(loss, leaf)
            # Polyak's step needs no learning rate, which would differ from VAE to VAE.
            change = slope * loss.detach() / slope.square().sum().clamp(min=1e-12)
            size = change.square().mean(1, keepdim=True).sqrt()
            latents = latents - change / (size / LARGEST_CHANGE).clamp(min=1)
        return with_true_kinematics(latents) if vae.shape.kinematics_weight else latents

    def with_true_kinematics(latents: Tensor) -> Tensor:
        """The decoder does not read them, so no gradient has moved them."""
        scale = model.usage.latent_scale
        (made,) = model.codec.decode([(latents / scale).cpu().numpy()], [frames])
        true = on_device(torch.from_numpy(scale * model.codec.kinematics(made)), device)
        return torch.cat([latents[:, : vae.shape.latent_width], true], 1)

    return steer


def along(
    model: MotionModel, parts: Sequence[Part], route: Route, rng: np.random.Generator
) -> Floats:
    """Generates joints [frames, 22, 3] that follow the route."""
    made, frames = (
        directed(model, parts, rng, _guidance(model, route)),
        np.arange(len(route.places)),
    )
    turn = np.zeros(len(frames))
    # Where the path travels the body is turned to face along it, and in between it turns by itself.
    if (led := frames[~route.stands]).size:
        errors = np.unwrap(
            (route.facing - facing_of(recover_joints(made, HUMANML3D), CORNERS))[led]
        )
        turn = gaussian_filter1d(np.interp(frames, led, errors), STRIDE, mode="nearest")
    made[:-1, 0] -= np.diff(turn) / 2
    joints = grounded(retarget(recover_joints(made, HUMANML3D), HUMANML3D, BONE_METRES))
    joints = moved(joints, np.exp(1j * turn[0]), 0)
    levels = ground_level(joints) * route.keeps_to_floor
    joints[..., 1] -= gaussian_filter1d(levels, STRIDE)[:, None]
    # What distance is left is taken away, apart from the root's sway within a stride.
    return moved(joints, 1, smoothed(route.places - on_floor(joints[:, 0]), STRIDE)[:, None])
