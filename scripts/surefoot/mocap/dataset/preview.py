"""A few imported clips of each source as stick figures, in which a wrong axis shows at once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, fromstring, tostring

import numpy as np

from surefoot.mocap.features import recover_joints
from surefoot.mocap.importing.clips import Imported
from surefoot.mocap.skeleton import HUMANML3D, Floats

PREVIEW, SVG = "preview.svg", "http://www.w3.org/2000/svg"
FEWEST_SHOWN, MOST_SHOWN = 3, 12
POSES, POSE_WIDTH, ROW_HEIGHT, METRE = 8, 100, 150, 60  # pixels
VIEW = np.array([np.cos(0.6), 0, np.sin(0.6)])  # from the front, and a little from the side
RIGHT, LEFT, TRUNK = "#1f6fb5", "#d9631e", "#333"
COLOURS = RIGHT, LEFT, TRUNK, RIGHT, LEFT  # of the skeleton's chains


def _examples(takes: Sequence[Imported]) -> Iterator[Imported]:
    """Yields each source's takes, with every kind of skeleton and axis before any kind again."""
    kinds: dict[int, dict[object, list[Imported]]] = defaultdict(lambda: defaultdict(list))
    for take in takes:
        if take.clips:
            kinds[take.source][take.rig, take.up].append(take)
    for _, of_source in sorted(kinds.items()):
        spread = (alike[:: -(-len(alike) // FEWEST_SHOWN)] for alike in of_source.values())
        in_turns = [take for turn in zip_longest(*spread) for take in turn if take]
        yield from in_turns[: min(MOST_SHOWN, max(FEWEST_SHOWN, len(of_source)))]


def _draw(row: Element, joints: Floats) -> None:
    floor = ROW_HEIGHT - 6
    SubElement(row, "path", d=f"M0 {floor}h{POSES * POSE_WIDTH}", stroke="#bbb")
    SubElement(row, "path", d=f"M0 {floor - METRE}h{POSES * POSE_WIDTH}", stroke="#eee")
    for place, frame in enumerate(np.linspace(0, len(joints) - 1, POSES).astype(int)):
        pose = joints[frame]
        across = (place + 0.5) * POSE_WIDTH + METRE * (pose - pose[0]) @ VIEW
        points = np.column_stack([across, floor - METRE * pose[:, 1]])
        for chain, colour in zip(HUMANML3D.chains, COLOURS, strict=True):
            line = " ".join(f"{x:.1f},{y:.1f}" for x, y in points[list(chain)])
            SubElement(
                row, "polyline", {"stroke-width": "2"}, points=line, stroke=colour, fill="none"
            )


def write_preview(takes: Sequence[Imported], clips: Mapping[str, Floats], path: Path) -> None:
    shown = list(_examples(takes))
    size = f"0 0 {POSES * POSE_WIDTH} {24 + ROW_HEIGHT * len(shown)}"
    picture = Element(
        "svg",
        xmlns=SVG,
        viewBox=size,
        style="font:12px sans-serif;background:#fff",
    )
    SubElement(
        picture, "text", x="4", y="16"
    ).text = "Left limbs are orange. The faint line is 1 m above the floor."
    for number, take in enumerate(shown):
        clip = take.clips[0]
        row = SubElement(picture, "g", transform=f"translate(0 {24 + ROW_HEIGHT * number})")
        label = f"source {take.source}, {clip.id} ({take.up} up): {next(iter(clip.captions), '')}"
        SubElement(row, "text", x="4", y="16").text = "".join(filter(str.isprintable, label[:125]))
        _draw(row, recover_joints(clips[clip.id], HUMANML3D))
    ElementTree(picture).write(path, encoding="utf-8")


def captioned_rows(path: Path) -> Iterator[tuple[str, bytes]]:
    """Yields each clip of a preview as its label and a picture, since a page wraps the label."""
    for row in fromstring(path.read_bytes()).iterfind("{*}g"):
        label, *lines = row
        picture = Element(
            "svg",
            xmlns=SVG,
            viewBox=f"0 0 {POSES * POSE_WIDTH} {ROW_HEIGHT}",
            style="background:#fff",
        )
        picture.extend(Element(line.tag.partition("}")[2], line.attrib) for line in lines)
        yield label.text or "", tostring(picture)
