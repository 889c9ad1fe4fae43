"""What one shard of an import stores: its takes, and their clips' frames end to end."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from pydantic import TypeAdapter

from surefoot.artifacts import Artifact
from surefoot.artifacts.progress import Progress
from surefoot.disk.arrays import ArrayFile, Floats, float_rows
from surefoot.mocap.importing.clips import Imported
from surefoot.mocap.samples import FRAMES
from surefoot.mocap.skeleton import HUMANML3D

TAKES = "takes.json"
Takes = TypeAdapter(list[Imported])


def write_shard(
    folder: Path, imported: Iterable[tuple[Imported, list[Floats]]], count: int
) -> None:
    """Writes a shard. `imported` yields `count` takes, each with its clips' features."""
    takes, progress = [], Progress("take", count)
    with (folder / FRAMES).open("wb") as frames:
        for take, clips in imported:
            takes.append(take)
            frames.writelines(clip.tobytes() for clip in clips)
            progress.update(len(takes))
    (folder / TAKES).write_bytes(Takes.dump_json(takes))


class Shards(Mapping[str, Floats]):
    """The features of all shards' clips by their ids. They stay on disk."""

    def __init__(self, shards: Sequence[Artifact]) -> None:
        self.takes: list[Imported] = []
        self._places: dict[str, tuple[ArrayFile, int, int]] = {}
        for shard in shards:
            takes = Takes.validate_json(shard.file(TAKES).read_bytes())
            frames, end = ArrayFile.open(shard.file(FRAMES), float_rows(HUMANML3D.width)), 0
            for clip in (clip for take in takes for clip in take.clips):
                self._places[clip.id] = frames, end, (end := end + clip.frames)
            self.takes += takes
        self.takes.sort(key=lambda take: (take.id, take.source))

    def __getitem__(self, name: str) -> Floats:
        frames, start, end = self._places[name]
        return frames[start:end]

    def __iter__(self) -> Iterator[str]:
        """Yields the clips that their takes still hold, as a check may have rejected some."""
        return (clip.id for take in self.takes for clip in take.clips)

    def __len__(self) -> int:
        return sum(len(take.clips) for take in self.takes)
