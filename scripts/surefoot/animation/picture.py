"""A stick figure over a floor grid, as a GIF. The camera follows it, so the grid shows travel."""

import io

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from surefoot.mocap.skeleton import Floats, Skeleton

SIZE, FINER = 320, 2  # pixels; drawn finer, then reduced, for smooth lines
METRES_SHOWN, GRID_METRES, GRID_LINES = 2.7, 0.5, 7
CAMERA = Rotation.from_euler("yx", (-35, 14), degrees=True).as_matrix()
PAPER, GRID, SHADOW, TRUNK, LEFT, RIGHT = "#fff", "#dde1e6", "#c8ccd2", "#333", "#d9631e", "#1f6fb5"


def _colour(chain: tuple[int, ...], skeleton: Skeleton) -> str:
    sides = {"+x": LEFT, "-x": RIGHT}
    return next((c for axis, c in sides.items() if chain[1] in skeleton.rest[axis]), TRUNK)


def _frame(pose: Floats, centre: Floats, skeleton: Skeleton, size: int) -> Image.Image:
    side = size * FINER
    image = Image.new("RGB", (side, side), PAPER)
    pen = ImageDraw.Draw(image)

    def line(points: Floats, colour: str, width: float) -> None:
        seen = ((points - centre) @ CAMERA.T)[:, :2] * (1, -1) / METRES_SHOWN + (0.5, 0.83)
        pen.line((side * seen).ravel().tolist(), colour, max(1, round(width * side)), "curve")

    nearest = np.round(centre / GRID_METRES) * GRID_METRES
    for step in GRID_METRES * np.arange(-GRID_LINES, GRID_LINES + 1):
        ends = np.array([[step, 0, end * GRID_METRES * GRID_LINES] for end in (-1, 1)])
        line(nearest + ends, GRID, 0.003)
        line(nearest + ends[:, ::-1], GRID, 0.003)
    for chain in skeleton.chains:
        line(pose[list(chain)] * (1, 0, 1), SHADOW, 0.012)
    for chain in sorted(skeleton.chains, key=lambda c: (pose[list(c)] @ CAMERA[2]).mean()):
        line(pose[list(chain)], _colour(chain, skeleton), 0.014)
    return image.reduce(FINER)


def as_gif(joints: Floats, skeleton: Skeleton, size: int = SIZE) -> bytes:
    """Draws the motion. Left limbs are orange, and the grid's lines lie half a metre apart."""
    joints = joints * skeleton.metres
    centres = gaussian_filter1d(joints[:, 0] * (1, 0, 1), 3, axis=0, mode="nearest")
    frames = [_frame(*pair, skeleton, size) for pair in zip(joints, centres, strict=True)]
    palette = frames[0].quantize(16)
    first, *rest = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in frames)
    content = io.BytesIO()
    first.save(
        content, "GIF", save_all=True, append_images=rest, duration=1000 / skeleton.fps, loop=0
    )
    return content.getvalue()
