"""Public paths show one stored result after another, and nothing that lay there is lost."""

import os
import random
import shutil
import signal
import subprocess
import sys

import pytest

from harness import contents
from surefoot.artifacts import Job
from surefoot.artifacts.manifest import Provenance, StepConfig
from surefoot.errors import DamagedError
from surefoot.store.mending import Inspector
from surefoot.store.public import is_shown, show
from surefoot.store.soundness import Soundness
from surefoot.store.store import Store

KILLED_PUBLISHER = """
import os, signal, sys
from pathlib import Path
from surefoot.artifacts import Artifact
from surefoot.store.public import show
from surefoot.store.store import Store

results, source, left = Path(sys.argv[1]), Path(sys.argv[2]), [int(sys.argv[3])]
def count(event, arguments):
    if event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "shutil.copyfile"):
        left[0] -= 1
        if left[0] < 0:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count)
show(Store(results), Artifact.open(source), "", results / "xlnet/model")
"""


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "results", soundness=Soundness(tmp_path / "memory"))


@pytest.fixture
def public(store):
    return store.results / "xlnet/model"


def stored(store, key, kind="xlnet", **files):
    made = Provenance(name="a", rule="a", key=key, settings={}, inputs={}, files={}, stable_keys={})
    with Job("a", StepConfig(), store.root / made.address, provenance=made).publish(kind) as draft:
        for name, text in files.items():
            (draft.folder / name).parent.mkdir(exist_ok=True)
            (draft.folder / name).write_text(text)
    return store.at(made.address)


def texts(folder):
    return {
        name: text.decode() for name, text in contents(folder).items() if "manifest" not in name
    }


def test_an_edit_to_a_public_model_does_not_reach_the_store_and_outlasts_the_next_model(
    store, public
):
    first, second = stored(store, "1", weights="one"), stored(store, "2", weights="two")
    show(store, first, "", public)
    (public / "weights").write_text("edited")
    (public / "notes").write_text("mine")
    (notice,) = show(store, second, "", public)
    assert "weights.bak" in notice
    assert texts(public) == {"weights": "two", "weights.bak": "edited", "notes": "mine"}
    first.check_files()


def test_an_edited_caption_leaves_the_stored_dataset_alone_and_is_put_right(store, public):
    dataset = stored(store, "1", "dataset", **{"texts/a.txt": "walks"})
    show(store, dataset, "", public)
    (public / "texts/a.txt").write_text("runs")
    dataset.check_files()
    assert not is_shown(store, dataset, "", public)
    show(store, dataset, "", public)
    assert texts(public) == {"texts/a.txt": "walks", "texts/a.txt.bak": "runs"}


def test_records_share_their_space_with_the_store_and_cannot_be_written_to(store, public):
    records = stored(store, "1", "records", **{"a.tfrecords": "many"})
    show(store, records, "", public)
    assert (public / "a.tfrecords").samefile(records.folder / "a.tfrecords")
    assert not (public / "a.tfrecords").stat().st_mode & 0o222


@pytest.mark.parametrize("part", ["", "weights"])
def test_damage_that_changes_no_date_is_not_published(store, public, part):
    first, second = stored(store, "1", weights="one"), stored(store, "2", weights="two")
    show(store, first, part, public)
    before = contents(public.parent)
    (second.folder / "weights").write_text("tw0")
    store.soundness.remember(second)
    assert Inspector(store).damage_of(second.folder) is None
    with pytest.raises(DamagedError, match="2/weights is damaged, and was not published"):
        show(store, second, part, public)
    assert contents(public.parent) == before
    assert not Inspector(store).damage_of(second.folder).can_be_mended


@pytest.mark.parametrize("lost", ["weights", "manifest.json"])
@pytest.mark.parametrize("harm", [os.remove, lambda path: os.truncate(path, 1)])
def test_a_stored_and_a_public_folder_mend_each_other(store, public, harm, lost):
    model = stored(store, "1", weights="one", config="small")
    show(store, model, "", public)
    before = contents(public)
    harm(model.folder / lost)
    (public / "config").unlink()
    Inspector(store).damage_of(model.folder).mend()
    show(store, model, "", public)
    assert contents(model.folder) == contents(public) == before


def test_a_kill_at_any_point_of_publishing_loses_none_of_the_users_files(store, public):
    first, second = stored(store, "1", weights="one"), stored(store, "2", weights="two")
    show(store, first, "", public)
    (public / "notes").write_text("mine")
    was_hidden, status, calls = False, -signal.SIGKILL, 0
    while status:
        show(store, first, "", public)
        command = [sys.executable, "-c", KILLED_PUBLISHER, store.results, second.folder, str(calls)]
        status, calls = subprocess.run(command, check=False).returncode, calls + 1
        assert status in (0, -signal.SIGKILL)
        was_hidden |= not public.exists()
        assert show(store, second, "", public) == []
        assert texts(public.parent) == {"model/weights": "two", "model/notes": "mine"}
    assert was_hidden


def test_nor_does_a_folder_that_was_made_in_the_place_of_a_hidden_one(store, public):
    show(store, model := stored(store, "1", weights="one"), "", public)
    (public / "notes").write_text("mine")
    shutil.copytree(
        public.rename(public.with_name(".model.old")), public.with_name(".model.partial")
    )
    public.mkdir()
    (notice,) = show(store, model, "", public)
    assert notice.endswith("model.bak.")
    assert (public.with_name("model.bak") / "notes").read_text() == "mine"


def test_a_public_folder_that_the_store_has_lost_is_kept_when_it_is_replaced(store, public):
    show(store, first := stored(store, "1", weights="one"), "", public)
    shutil.rmtree(first.folder)
    show(store, stored(store, "2", weights="two"), "", public)
    (kept,) = store.artifacts("unkeyed")
    assert kept.file("weights").read_text() == "one"


def test_a_deleted_public_file_comes_back_and_what_the_new_result_lacks_is_withdrawn(store):
    first, second = stored(store, "1", weights="one", table="1"), stored(store, "2")
    show(store, first, "", folder := store.results / "model")
    show(store, first, "table", table := store.results / "table")
    (folder / "weights").unlink()
    assert not is_shown(store, first, "", folder)
    show(store, first, "", folder)
    assert (folder / "weights").read_text() == "one"
    assert show(store, second, "part", folder) + show(store, second, "table", table) == []
    assert [path.name for path in store.results.iterdir()] == ["store"]


@pytest.mark.parametrize("seed", range(10))
def test_no_sequence_of_results_and_users_files_loses_any_text(store, seed):
    rng, folder, table = random.Random(seed), store.results / "model", store.results / "table"
    results = [
        stored(store, str(n), table=f"table {n}", **{f"file{n % 2}": f"of {n}"}) for n in range(3)
    ]
    written, before = set(), contents(store.root)
    for number in range(30):
        if rng.random() < 0.5:
            result = rng.choice(results)
            show(store, result, "", folder)
            show(store, result, "table", table)
            assert is_shown(store, result, "", folder)
            assert table.read_bytes() == result.file("table").read_bytes()
        else:
            path = rng.choice([table, *(folder / name for name in ("file0", "file1", "notes"))])
            path.parent.mkdir(exist_ok=True)
            written -= {path.read_bytes()} if path.exists() else set()
            path.write_bytes(text := f"mine {number}".encode())
            written.add(text)
        assert written <= set(contents(store.results).values())
    assert contents(store.root) == before
