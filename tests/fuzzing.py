"""Mutates sound files, and demands of our parsers a result or a refusal: no crash, no hang.

`./run dev python tests/fuzzing.py bvh 600` runs one for 600 seconds under a memory cap.
"""

import copy
import itertools
import random
import re
import resource
import signal
import struct
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

from scenes import as_glb
from surefoot.captions.table import CaptionRow
from surefoot.config.sections.dataset import DatasetSettings, Source
from surefoot.demo.mocap import take
from surefoot.mocap.formats.gltf.document import Gltf
from surefoot.mocap.importing.clips import import_take
from surefoot.mocap.importing.takes import Take
from surefoot.records.reading import Example, masked_crc, parse

MEMORY_CAP = 2 * 2**30
SECONDS_FOR_ONE_CASE = 10
WORDS = b"""{ } ROOT JOINT End OFFSET CHANNELS MOTION Frames: Xrotation Yposition LeftFoot
    RightHand Head LeftForeArm RightUpLeg 0 1 -1 3 6 0.0005 1e-320 1e8 1e308 nan inf 999999999
    \xff \x00 \xd9\xa3""".split()


def mutate(content, rng):
    for _ in range(rng.choice([1, 1, 2, 5, 20])):
        # Half of the changes go to the first third, where a file's structure lies.
        start = rng.randrange(len(content) // rng.choice([1, 3]) + 1)
        end, other = start + rng.choice([0, 1, 1, 8, 200]), rng.randrange(len(content) + 1)
        word = re.compile(rb"\S+").search(content, start)
        if word and rng.random() < 0.4:
            start, end = word.span()
            new = rng.choice(WORDS)
        else:
            repeated = content[other : other + rng.choice([4, 60])] * rng.choice([1, 1, 300])
            new = rng.choice([b"", b"\n", rng.randbytes(end - start), repeated])
        content = content[:start] + new + content[end:]
    return content[: rng.randrange(len(content) + 1)] if rng.random() < 0.05 else content


def bvh_cases(rng, folder):
    """Through the whole import, as the features must be finite too."""
    lines = take("runs forward", "slowly", np.random.default_rng(0)).splitlines()
    motion = lines.index("MOTION")
    head, rows = lines[: motion + 1], lines[motion + 2 : motion + 13]
    sound = "\n".join([*head, "Frames: 10", *rows]).encode()
    settings = DatasetSettings(sources=[Source(path=".", captions=".")], min_frames=8, mirror=False)
    while True:
        (folder / "take.bvh").write_bytes(mutate(sound, rng))
        result, clips = import_take(
            Take("take", 0, folder / "take.bvh", [CaptionRow("run")]), settings
        )
        assert all(np.isfinite(clip).all() and clip.shape[1] == 263 for clip in clips)
        assert clips or result.rejected
        yield "read" if clips else "refused"


def gltf_cases(rng, folder):
    """Changes one entry of the JSON at a time, as changed bytes would seldom leave it JSON."""
    sound = Gltf.parse(as_glb(take("runs forward", "slowly", np.random.default_rng(0))), folder)
    odd = None, -1, 0, 1, 7, 10**9, 1e308, float("nan"), "", "VEC4", "CUBICSPLINE", [], {}, [0], [1]
    settings = DatasetSettings(sources=[Source(path=".", captions=".")], min_frames=8, mirror=False)
    for case in itertools.count():
        changed = within = copy.deepcopy(sound.json)
        while True:
            key = rng.choice(list(within) if isinstance(within, dict) else range(len(within)))
            if not isinstance(within[key], dict | list) or rng.random() < 0.2:
                break
            within = within[key]
        within[key] = rng.choice(odd)
        (path := folder / f"{case}.glb").write_bytes(Gltf(changed, sound.buffer).as_glb())
        result, clips = import_take(Take("take", 0, path, [CaptionRow("run")]), settings)
        path.unlink()
        assert all(np.isfinite(clip).all() for clip in clips)
        assert clips or result.rejected
        yield "read" if clips else "refused"


def framed(payloads):
    parts = (part for payload in payloads for part in (struct.pack("<Q", len(payload)), payload))
    return b"".join(part + struct.pack("<I", masked_crc(part)) for part in parts)


def record_cases(rng, folder):
    example = Example()
    for name in (b"input", b"seg_id", b"is_masked"):
        example.features.feature.add(key=name).value.int64_list.value.extend(range(120, 136))
    sound = example.SerializeToString()
    while True:
        # With a fresh checksum, a change reaches the parser behind it.
        behind_checksum = rng.random() < 0.7
        content = (
            framed([sound, mutate(sound, rng)])
            if behind_checksum
            else mutate(framed([sound] * 2), rng)
        )
        try:
            records = parse(content, 2, 16)
        except ValueError:
            yield "refused"
            continue
        assert np.shape(records) == (3, 2, 16)
        assert behind_checksum or (np.array(records) == np.arange(120, 136)).all()
        yield "read"


TARGETS = {"bvh": bvh_cases, "gltf": gltf_cases, "records": record_cases}

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    warnings.simplefilter("error")
    deadline, outcomes = time.monotonic() + float(sys.argv[2]), Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for outcome in TARGETS[sys.argv[1]](random.Random(sys.argv[2]), Path(scratch)):
            signal.alarm(SECONDS_FOR_ONE_CASE)  # Its default action ends the process.
            outcomes[outcome] += 1
            if time.monotonic() > deadline:
                break
    print(dict(outcomes))
