"""A stick figure over a floor grid, as a GIF. The camera follows it, so the grid shows travel."""

import io
from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageColor, ImageDraw
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from surefoot.mocap.skeleton import Floats, Skeleton

SIZE, FINER = 320, 2  # pixels; drawn finer, then reduced, for smooth lines
THICKNESS = 0.0125  # of a limb, as a share of the size
MOST_FRAMES, EXCERPT_FRAMES = 1200, 40
"""A longer motion is shown in excerpts at its own speed, as a GIF is held in memory whole."""
METRES_SHOWN, GRID_METRES, GRID_LINES = 2.7, 0.5, 7
CAMERA = Rotation.from_euler("yx", (-35, 14), degrees=True).as_matrix()
ON_SCREEN = CAMERA.T[:, :2] * (1, -1) / METRES_SHOWN
GRID_ENDS = GRID_METRES * np.array([
    [[step, 0, end][::order] for end in (-GRID_LINES, GRID_LINES)]
    for step in range(-GRID_LINES, GRID_LINES + 1)
    for order in (1, -1)
])  # fmt: skip
PAPER, GRID, SHADOW, TRUNK, LEFT, RIGHT = "#fff", "#dde1e6", "#c8ccd2", "#333", "#d9631e", "#1f6fb5"
SHADES = 4  # Those between a colour and the paper, for a line's smooth edges.


def _blank(size: int) -> Image.Image:
    """Returns paper with the palette of all frames, so that only the figure needs quantising."""
    paper, grid, *inks = map(ImageColor.getrgb, (PAPER, GRID, SHADOW, TRUNK, LEFT, RIGHT))
    shades = (np.linspace(ink, paper, SHADES, endpoint=False) for ink in inks)
    image = Image.new("P", (size, size))
    image.putpalette(np.vstack([paper, grid, *shades]).astype(np.uint8).tobytes())
    return image


def _colour(chain: tuple[int, ...], skeleton: Skeleton) -> str:
    sides = {"+x": LEFT, "-x": RIGHT}
    return next((c for axis, c in sides.items() if chain[1] in skeleton.rest[axis]), TRUNK)


def _frame(pose: Floats, centre: Floats, skeleton: Skeleton, blank: Image.Image) -> Image.Image:
    image, size = blank.copy(), blank.width

    def seen(points: Floats) -> Floats:
        return np.asarray(size * ((points - centre) @ ON_SCREEN + (0.5, 0.83)))

    pen = ImageDraw.Draw(image)
    for ends in seen(np.round(centre / GRID_METRES) * GRID_METRES + GRID_ENDS).tolist():
        pen.line(ends, GRID)
    body, shadow, depth = seen(pose), seen(pose * (1, 0, 1)), pose @ CAMERA[2]
    # Only the box around the figure is drawn finer, as that is most of the cost.
    both, margin = np.vstack([body, shadow]), THICKNESS * size + 1
    corner = np.clip(both.min(0) - margin, 0, size - 1).astype(int)
    box = (*corner.tolist(), *np.clip(both.max(0) + margin, corner + 1, size).astype(int).tolist())
    figure = image.crop(box).convert("RGB")
    figure = figure.resize((figure.width * FINER, figure.height * FINER), Image.Resampling.NEAREST)
    pen, width = ImageDraw.Draw(figure), max(1, round(THICKNESS * size * FINER))
    far_to_near = sorted(skeleton.chains, key=lambda chain: depth[list(chain)].mean())
    strokes = [(shadow, chain, SHADOW) for chain in skeleton.chains]
    strokes += [(body, chain, _colour(chain, skeleton)) for chain in far_to_near]
    for points, chain, colour in strokes:
        line = (FINER * (points[list(chain)] - corner)).ravel().tolist()
        pen.line(line, colour, width, "curve" if points is body else None)
    image.paste(figure.reduce(FINER).quantize(palette=blank, dither=Image.Dither.NONE), box)
    return image


def _shown_frames(count: int) -> Iterable[int]:
    if count <= MOST_FRAMES:
        return range(count)
    starts = np.linspace(0, count - EXCERPT_FRAMES, MOST_FRAMES // EXCERPT_FRAMES).astype(int)
    return (start + step for start in starts for step in range(EXCERPT_FRAMES))


def as_gif(joints: Floats, skeleton: Skeleton, size: int = SIZE, comment: str = "") -> bytes:
    """Draws the motion. Left limbs are orange, and the grid's lines lie half a metre apart."""
    joints, blank = joints * skeleton.metres, _blank(size)
    centres = gaussian_filter1d(joints[:, 0] * (1, 0, 1), 3, axis=0, mode="nearest")

    def drawn(frame: int) -> Image.Image:
        image = _frame(joints[frame], centres[frame], skeleton, blank)
        if len(joints) > MOST_FRAMES:
            minutes, seconds = divmod(int(frame / skeleton.fps), 60)
            ImageDraw.Draw(image).text((6, 4), f"excerpt at {minutes}:{seconds:02}", TRUNK)
        return image

    first, *rest = map(drawn, _shown_frames(len(joints)))
    content = io.BytesIO()
    first.save(
        content,
        "GIF",
        save_all=True,
        append_images=rest,
        duration=1000 / skeleton.fps,
        loop=0,
        optimize=False,
        comment=comment,
    )
    return content.getvalue()
