"""Makes a cycle of a motion. A loop's last frame is its first again, moved on by its travel."""

import numpy as np
import scipy  # It loads `interpolate`, which few commands need, on first use.
from scipy.ndimage import uniform_filter1d

from surefoot.animation.own_rig import steadied
from surefoot.animation.travel import Track, alignment, facing_of, moved, on_floor
from surefoot.mocap.skeleton import HUMANML3D, Floats

FPS = HUMANML3D.fps
SHORTEST, LONGEST, OVERLAP = 10, 80, 6  # frames
LIKE_THE_MOST = 0.75
"""A cycle has at least this share of the greatest speed, and of the greatest range of poses."""
STANDING = 0.12  # metres a second
STRAIGHT, ON_AN_AXIS = np.radians(25), np.radians(30)
"""A lesser turn in a second is taken out, and so is a lesser angle between travel and an axis."""
MARGIN = 60
"""The frames to either side of a cycle beyond which nothing bears on how its feet are held."""
SAME_POSE = 1e-3  # metres


def _best_cycle(poses: Floats, steps: np.ndarray, lengths: range) -> tuple[int, int]:
    """Returns the start and the length of the span whose end goes on most as its beginning does.

    Standing still would win that, so the span must hold the motion's action.
    """
    flat, found = poses.reshape(len(poses), -1), []
    sums, squares, ways = (
        np.cumsum(np.insert(each, 0, 0, 0), 0) for each in (flat, flat**2, steps)
    )
    for length in lengths:
        starts = np.arange(len(flat) - length - OVERLAP)
        gaps = np.linalg.norm(flat[length:] - flat[:-length], axis=1)
        means = (sums[starts + length] - sums[starts]) / length
        variances = (squares[starts + length] - squares[starts]) / length - means**2
        found.append([
            starts,
            np.full(len(starts), length),
            uniform_filter1d(gaps, OVERLAP)[starts + OVERLAP // 2],
            np.sqrt(variances.sum(1).clip(1e-12)),
            FPS * np.abs(ways[starts + length] - ways[starts]) / length,
        ])  # fmt: skip
    start, count, gap, spread, speed = np.concatenate(found, 1)
    action = speed if speed[count == count.max()].max() > STANDING else spread
    acts = action >= LIKE_THE_MOST * np.percentile(action, 95)
    # The gap is closed over the cycle, so a longer one hides more of it.
    best = np.where(acts, gap / spread / np.sqrt(count), np.inf).argmin()
    return int(start[best]), int(count[best])


def _closed(values: np.ndarray, start: int, length: int, frames: int) -> np.ndarray:
    """Returns a cycle of `frames`. It begins as its end goes on, and fades into itself."""
    cycle = values[start : start + length].copy()
    onwards = values[start + length :][: length // 2]
    share = np.sin(np.linspace(0, np.pi / 2, len(onwards) + 1)[:-1]) ** 2
    cycle[: len(onwards)] = (share * cycle[: len(onwards)].T + (1 - share) * onwards.T).T
    spline = scipy.interpolate.make_interp_spline(
        np.arange(length + 1), np.concatenate([cycle, cycle[:1]]), bc_type="periodic"
    )
    return np.asarray(spline(np.arange(frames) * length / frames))


def _beginning(loop: Floats, way: complex) -> int:
    """Returns the frame to begin at: with the left foot ahead, so that two gaits blend in step.

    It follows one of the cycle's gentler steps.
    """
    steps = np.roll(np.linalg.norm(np.diff(loop, axis=0), axis=2).mean(1), 1)
    lead = (on_floor(loop[:-1, 7] - loop[:-1, 8]) * np.conj(way)).real if way else -steps
    return int(np.where(steps <= np.percentile(steps, 75), lead, -np.inf).argmax())


def travel_of(joints: Floats) -> tuple[complex, complex] | None:
    """Returns the turn and the shift from a loop's first frame to its last, or None for no loop."""
    if joints.shape[1] != HUMANML3D.joints or len(joints) < 3:
        return None
    travel = alignment(joints[0], joints[-1])
    return travel if np.abs(moved(joints[0], *travel) - joints[-1]).max() < SAME_POSE else None


def repeated(loop: Floats, travel: tuple[complex, complex]) -> tuple[Floats, int]:
    """Returns the loop amid further cycles, and the number of those before it."""
    (turn, shift), more, cycles = travel, -(-MARGIN // (len(loop) - 1)), [loop[:-1]]
    for _ in range(more):
        earlier = moved(cycles[0], turn.conjugate(), -shift / turn)
        cycles = [earlier, *cycles, moved(cycles[-1], turn, shift)]
    return np.concatenate([*cycles, moved(cycles[-1][:1], turn, shift)]), more


def looped(joints: Floats, frames: int | None = None) -> Floats:
    """Returns the best cycle of joints [T, 22, 3], which is retimed if it is to have `frames`."""
    track = Track.under(joints[:, 0], facing_of(joints, FPS / 2), FPS)
    poses, turning = track.taken_from(joints)[:-1], np.diff(track.angles)
    steps = np.diff(track.places) * np.exp(-1j * track.angles[:-1])
    shortest, longest = (
        (round(0.8 * frames), round(1.25 * frames)) if frames else (SHORTEST, LONGEST)
    )
    longest = min(longest, len(poses) - OVERLAP - 1)
    start, length = _best_cycle(poses, steps, range(min(shortest, longest), longest + 1))
    span, frames = slice(start, start + length), frames or length
    way, angle = complex(steps[span].sum()), turning[span].sum()
    angle *= abs(angle) > STRAIGHT * length / FPS
    both = poses, np.stack([steps.real, steps.imag], 1)
    cycle, rates = (_closed(each, start, length, frames) for each in both)
    if abs(way) < STANDING * length / FPS:
        way = 0
    elif abs(aside := np.angle(way**4) / 4) < ON_AN_AXIS:
        cycle, way = moved(cycle, np.exp(-1j * aside), 0), way * np.exp(-1j * aside)
    angles = np.linspace(0, angle, frames + 1)
    onwards = (way + (rates - rates.mean(0)) @ (1, 1j) * length) / frames * np.exp(1j * angles[:-1])
    track = Track(np.cumsum([0, *onwards]), angles)
    rough = np.concatenate([cycle, cycle[:1]]) @ track.turns.mT + track.shifts[:, None]

    travel = complex(np.exp(1j * angle)), complex(track.places[-1])
    many, before = repeated(rough, travel)
    # Where the body travels, the held feet settle how far. In place, it must come back.
    held = steadied(many, keeps_path=not way)[before * frames :]
    loop = held[(first := _beginning(held[: frames + 1], way)) :][: frames + 1]
    shift = complex(on_floor(loop[-1, 0]) - travel[0] * on_floor(loop[0, 0])) if way else travel[1]
    loop[-1] = moved(loop[0], travel[0], shift)
    in_place = Track.even(loop[:, 0], angle).taken_from(loop)
    loop = moved(loop, 1, -complex(on_floor(in_place[:-1, 0]).mean()))
    # Holding the feet has let a straight course stray a little.
    strayed = np.angle(shift / way) if way and not angle else angle * first / frames
    return moved(loop, np.exp(-1j * strayed), 0)
