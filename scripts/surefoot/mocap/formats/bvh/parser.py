"""BVH: a hierarchy of joints, and a row of channel values for each frame."""

import io
import math
import re
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

import numpy as np

from surefoot.disk.arrays import Floats
from surefoot.errors import UserError

CHANNELS = {axis + kind for axis in "xyz" for kind in ("position", "rotation")}
MOST_JOINTS = 1000
LARGEST_VALUE = 1e9
ABOUT_ZERO = 0.05  # of a bone's length
FRAME_RATES = 1, 2000
BRACE = re.compile(r"([{}])")
MOTION = re.compile(
    r"^[ \t]*MOTION\s+Frames\s*:\s*(?P<frames>\d{1,9})\s+Frame\s*Time\s*:\s*(?P<time>\S+)",
    re.IGNORECASE | re.MULTILINE | re.ASCII,
)


@dataclass
class Joint:
    name: str
    """The joint's name, which is empty for an End Site."""
    parent: int
    offset: Floats = field(default_factory=lambda: np.zeros(3))
    channels: list[str] = field(default_factory=list)

    @property
    def rotation_order(self) -> str:
        return "".join(name[0] for name in self.channels if name.endswith("rotation")).upper()


@dataclass(frozen=True)
class Bvh:
    joints: list[Joint]
    fps: float
    values: Floats
    """The channels' values, [frames, all joints' channels]."""

    def columns(self, joint: int, kind: str = "") -> list[int]:
        """Returns the columns of a joint's channels, or its `position` or `rotation`."""
        first = sum(len(earlier.channels) for earlier in self.joints[:joint])
        channels = self.joints[joint].channels
        return [first + place for place, name in enumerate(channels) if name.endswith(kind)]

    def transforms(self, wanted: set[int]) -> tuple[dict[int, Floats], dict[int, Floats]]:
        """Returns places [frames, 3] and turns [frames, 3, 3] of those joints and all above them.

        Fingers and faces are never computed. The root's parent is -1.
        """
        needed = set(wanted)
        for number in reversed(range(1, len(self.joints))):
            if number in needed:
                needed.add(self.joints[number].parent)
        # Frames come last here, so that each operation runs over long rows.
        frames, values = len(self.values), np.ascontiguousarray(self.values.T)
        starts = list(accumulate((len(joint.channels) for joint in self.joints), initial=0))
        places: dict[int, Floats] = {-1: np.zeros((3, frames))}
        axes: dict[int, Floats] = {-1: np.repeat(np.eye(3)[..., None], frames, 2)}
        for number in sorted(needed):
            joint, own = self.joints[number], values[starts[number] : starts[number + 1]]
            above = axes[joint.parent]
            places[number] = places[joint.parent] + (above * _shift(joint, own)[:, None]).sum(0)
            axes[number] = _turned(above, joint, own)
        return {n: rows.T for n, rows in places.items()}, {n: rows.T for n, rows in axes.items()}

    def positions(self, wanted: set[int]) -> dict[int, Floats]:
        places, _ = self.transforms(wanted)
        return {number: places[number] for number in wanted}


def _shift(joint: Joint, values: Floats) -> Floats:
    """Returns a joint's translation, [3, frames or 1], from its own values [channels, frames]."""
    moves = [i for i, channel in enumerate(joint.channels) if channel.endswith("position")]
    # Position channels replace the offset, unless an exporter has left them at about zero.
    if not moves or np.abs(values[moves]).max() <= ABOUT_ZERO * math.hypot(*joint.offset):
        return joint.offset[:, None]
    shift = np.repeat(joint.offset[:, None], values.shape[1], 1)
    shift[["xyz".index(joint.channels[i][0]) for i in moves]] = values[moves]
    return shift


def _turned(axes: Floats, joint: Joint, values: Floats) -> Floats:
    """Returns axes [3 axes, 3, frames] after the joint's intrinsic rotations.

    SciPy's `Rotation.from_euler` takes ten times as long, and was half of an import's time.
    """
    turned, radians = axes.copy(), np.radians(values)
    for channel, cos, sin in zip(joint.channels, np.cos(radians), np.sin(radians), strict=True):
        if channel.endswith("rotation"):
            about = "xyz".index(channel[0])
            first, second = turned[about - 2], turned[about - 1]
            first[:], second[:] = cos * first + sin * second, cos * second - sin * first
    return turned


def _numbers(words: list[str], count: int, line: int) -> Floats:
    if len(words) != count:
        raise UserError(f"line {line} has {len(words)} values, where {count} are expected")
    try:
        numbers = np.array(words, np.float64)
    except ValueError as error:
        raise UserError(f"line {line} has a value that is not a number ({error!s:.80})") from error
    if not (np.abs(numbers) < LARGEST_VALUE).all():
        raise UserError(f"line {line} has a value that is NaN, or beyond {LARGEST_VALUE:g}")
    return numbers


def _frames(lines: dict[int, str], width: int) -> Floats:
    """Reads all lines at once. Only a faulty file is read line by line, to say where and why."""
    try:
        values = np.loadtxt(lines.values(), comments=None, ndmin=2)
    except ValueError:
        values = np.empty(0)
    if values.shape == (len(lines), width) and (np.abs(values) < LARGEST_VALUE).all():
        return values
    return np.stack([_numbers(line.split(), width, number) for number, line in lines.items()])


def _channels(words: list[str], line: int) -> list[str]:
    names = [word.lower() for word in words[1:]]
    if words[:1] != [str(len(names))] or len(set(names) & CHANNELS) != len(names):
        raise UserError(
            f"line {line} does not list its count of distinct position and rotation channels"
        )
    return names


def _hierarchy(text: str) -> list[Joint]:
    joints: list[Joint] = []
    within: list[int] = []
    for line, statements in enumerate(text.split("\n"), 1):
        for statement in filter(str.strip, BRACE.split(statements)):
            keyword, *words = statement.split()
            keyword, announced = keyword.upper(), len(joints) - 1
            if keyword in ("ROOT", "JOINT", "END") and bool(within) == bool(joints):
                name = "" if keyword == "END" else " ".join(words)
                joints.append(Joint(name, within[-1] if within else -1))
            elif keyword == "{" and joints and announced not in within:
                within.append(announced)
            elif keyword == "}" and within:
                within.pop()
            elif keyword == "OFFSET" and within:
                joints[within[-1]].offset = _numbers(words, 3, line)
            elif keyword == "CHANNELS" and within:
                joints[within[-1]].channels = _channels(words, line)
            elif keyword != "HIERARCHY":
                raise UserError(
                    f"line {line} has {keyword[:30]!r} where it does not fit one skeleton"
                )
            if len(joints) > MOST_JOINTS:
                raise UserError(f"it has more than {MOST_JOINTS} joints")
    if within or not any(joint.channels for joint in joints):
        raise UserError("its hierarchy is unfinished")
    return joints


def parse(text: str) -> Bvh:
    """Raises `UserError` with the line and the reason; the caller knows the file."""
    motion = MOTION.search(text)
    if motion is None:
        raise UserError("it has no MOTION section with Frames and Frame Time, so it is not BVH")
    try:
        joints = _hierarchy(text[: motion.start()])
    except UserError as error:
        # In Shift-JIS and GBK, the second byte of a character can be that of a brace.
        if "\N{REPLACEMENT CHARACTER}" in text:
            raise UserError(f"{error}, perhaps as its names need another `encoding`") from error
        raise
    width = sum(len(joint.channels) for joint in joints)
    first = text.count("\n", 0, motion.end()) + 1
    (seconds,) = _numbers([motion["time"]], 1, first)
    if not 1 / FRAME_RATES[1] <= seconds <= 1 / FRAME_RATES[0]:
        raise UserError(f"line {first}: a Frame Time of {seconds:g} is not in seconds a frame")
    lines = enumerate(text[motion.end() :].split("\n"), first)
    rows = {number: line for number, line in lines if line.strip()}
    values = _frames(rows, width) if rows else np.empty((0, width))
    # Exporters miscount by one; more than that is a file that was cut or joined.
    if not rows or abs(len(rows) - int(motion["frames"])) > 1:
        raise UserError(f"it says Frames: {motion['frames']}, and holds {len(rows)}")
    return Bvh(joints, 1 / seconds, values)


def text_of(content: bytes, encoding: str = "utf-8") -> str:
    """`encoding` is that of a file which is not UTF-8. Only joints' names depend on it."""
    text = content.decode("utf-8-sig", errors="replace")
    # A source has one encoding for its table and its captures, and UTF-16 is only the table's.
    if "\N{REPLACEMENT CHARACTER}" in text and "{".encode(encoding) == b"{":
        text = content.decode(encoding, errors="replace")
    return io.StringIO(text, newline=None).read()


def read(path: Path, encoding: str = "utf-8") -> Bvh:
    return parse(text_of(path.read_bytes(), encoding))


def with_motion(original: bytes, values: Floats, fps: float | None = None) -> bytes:
    """Returns that file with other frames, by default at its rate. Its hierarchy is unchanged."""
    text = io.StringIO(original.decode("latin-1"), newline=None).read()
    motion = MOTION.search(text)
    assert motion
    seconds = f"{1 / fps:.9f}" if fps else motion["time"]
    head = f"{text[: motion.start()]}MOTION\nFrames: {len(values)}\nFrame Time: {seconds}"
    rows = (" ".join(f"{value:.5f}" for value in row) for row in values)
    return "\n".join([head, *rows, ""]).encode("latin-1")
