"""What stays on disk gives what it would give from memory."""

import json
import shutil
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from harness import build_dataset
from surefoot.artifacts import Artifact
from surefoot.disk import arrays as array_file
from surefoot.disk.arrays import ArrayFile, float_rows
from surefoot.mocap import samples as samples_module
from surefoot.mocap.dataset import duplicates
from surefoot.mocap.importing.shards import Shards
from surefoot.mocap.samples import INDEX, SPLITS, MotionData


def test_rows_come_back_as_they_were_appended_and_numpy_reads_them_too(tmp_path):
    rows = np.random.default_rng(0).normal(size=(9, 2, 3)).astype(np.float32)
    file = ArrayFile.temporary(float_rows(2, 3), tmp_path)
    assert [file.append(part) for part in np.split(rows, [4, 4])] == [(0, 4), (4, 4), (4, 9)]
    assert not any(tmp_path.iterdir())
    file.save_npy(path := tmp_path / "ours.npy")
    np.save(tmp_path / "numpys.npy", rows)
    assert path.read_bytes() == (tmp_path / "numpys.npy").read_bytes()
    opened = ArrayFile.open_npy(path)
    for part in (slice(2, 7), slice(5, 5), slice(6, 99)):
        assert_array_equal(opened[part], rows[part], strict=True)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(OSError, match="was cut short"):
        opened[8:]


def test_the_index_reads_the_same_in_parts_of_any_size(samples, monkeypatch):
    whole = json.loads((samples / INDEX).read_bytes())
    monkeypatch.setattr(samples_module, "CHARACTERS_AT_ONCE", 7)
    data = MotionData(Artifact.open(samples))
    for split in SPLITS:
        assert [(s.id, s.start) for s in data.all[split]] == [
            (s["id"], s["start"]) for s in whole[split]
        ]
        captions = [note["caption"] for sample in whole[split] for note in sample["annotations"]]
        assert [note.caption for note in data.annotations(split)] == captions


def test_trimmed_copies_are_found_when_the_search_is_cut_into_cells(takes, tmp_path, monkeypatch):
    source = shutil.copytree(takes, tmp_path / "source")
    table = (source / "captions.tsv").read_text().replace("id\tcaption", "id\tcaption\tstart")
    for number in range(1, 9):
        shutil.copy(source / f"take{number:03}.bvh", source / f"copy{number}.bvh")
        table += f"copy{number}\tthe same again\t0.25\n"
    (source / "captions.tsv").write_text(table)
    build_dataset(tmp_path / "results", [source], mirror=False)
    clips = Shards(list(map(Artifact.open, tmp_path.glob("results/store/import_mocap/[!.]*"))))
    at_once = duplicates.same_frames(clips.takes, clips, tmp_path)
    monkeypatch.setattr(duplicates, "WINDOWS_AT_ONCE", 200)
    monkeypatch.setattr(duplicates, "CLIPS_AT_ONCE", 5)
    in_cells = duplicates.same_frames(clips.takes, clips, tmp_path)
    copies = {(f"copy{number}_p1", f"take{number:03}") for number in range(1, 9)}
    assert {tuple(sorted(pair)) for pair in in_cells} == copies
    assert {tuple(sorted(pair)) for pair in at_once} == copies


def test_many_arrays_are_gathered_on_disk_without_all_being_in_memory(monkeypatch):
    monkeypatch.setattr(array_file, "MOST_GATHERED_BYTES", 10**5)
    order = np.random.default_rng(0).permutation(300).tolist()
    tracemalloc.start()
    clips = array_file.gathered((n, np.full((1 + n, 2, 50), n, np.float32)) for n in order)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert [(len(clip), clip.mean()) for clip in clips] == [(1 + n, n) for n in range(300)]
    assert peak < sum(clip.nbytes for clip in clips) / 10
