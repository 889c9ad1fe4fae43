"""What one shard of the import stores: its takes, and their clips' frames end to end."""

import numpy as np
from pydantic import TypeAdapter

from surefoot.artifacts.manifest import Artifact
from surefoot.mocap.importing import Imported
from surefoot.mocap.samples import FRAMES
from surefoot.mocap.skeleton import HUMANML3D, Floats

TAKES = "takes.json"
Takes = TypeAdapter(list[Imported])


def read_shard(shard: Artifact) -> tuple[list[Imported], dict[str, Floats]]:
    takes = Takes.validate_json(shard.file(TAKES).read_bytes())
    clips = [clip for take in takes for clip in take.clips]
    if not clips:
        return takes, {}
    frames = np.asarray(np.memmap(shard.file(FRAMES), np.float32, "r")).reshape(-1, HUMANML3D.width)
    arrays = np.split(frames, np.cumsum([clip.frames for clip in clips])[:-1])
    return takes, {clip.id: array for clip, array in zip(clips, arrays, strict=True)}
