"""Public paths show one stored result after another, and nothing that lay there is lost."""

import random
import shutil

import pytest

from harness import contents
from surefoot.artifacts.job import Job
from surefoot.artifacts.manifest import Artifact, Provenance, Recipe
from surefoot.store.public import is_shown, show
from surefoot.store.store import Store


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def stored(store, key, **files):
    made = Provenance(name="a", rule="a", key=key, settings={}, inputs={}, files={}, stable_keys={})
    with Job("a", Recipe(), store.root / made.address, provenance=made).publish("xlnet") as draft:
        for name, text in files.items():
            (draft.folder / name).write_text(text)
    return store.root / made.address


def test_an_edit_to_a_public_model_does_not_reach_the_store_and_outlasts_the_next_model(store):
    first, second = stored(store, "1", weights="one"), stored(store, "2", weights="two")
    show(store, first, public := store.results / "model")
    (public / "weights").write_text("edited")
    (public / "notes").write_text("mine")
    (notice,) = show(store, second, public)
    assert "weights.bak" in notice
    assert {name: text for name, text in contents(public).items() if name != "manifest.json"} == {
        "weights": b"two", "weights.bak": b"edited", "notes": b"mine",
    }  # fmt: skip
    Artifact.open(first).check_files()


def test_a_public_folder_that_the_store_has_lost_is_kept_when_it_is_replaced(store):
    show(store, first := stored(store, "1", weights="one"), public := store.results / "model")
    shutil.rmtree(first)
    show(store, stored(store, "2", weights="two"), public)
    (kept,) = store.artifacts("unkeyed")
    assert kept.file("weights").read_text() == "one"


def test_a_deleted_public_file_comes_back_and_what_the_new_result_lacks_is_withdrawn(store):
    first, second = stored(store, "1", weights="one", table="1"), stored(store, "2")
    show(store, first, folder := store.results / "model")
    show(store, first / "table", table := store.results / "table")
    (folder / "weights").unlink()
    assert not is_shown(store, first, folder)
    show(store, first, folder)
    assert (folder / "weights").read_text() == "one"
    assert show(store, second / "part", folder) + show(store, second / "table", table) == []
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
            show(store, result, folder)
            show(store, result / "table", table)
            assert is_shown(store, result, folder)
            assert table.read_bytes() == (result / "table").read_bytes()
        else:
            path = rng.choice([table, *(folder / name for name in ("file0", "file1", "notes"))])
            path.parent.mkdir(exist_ok=True)
            written -= {path.read_bytes()} if path.exists() else set()
            path.write_bytes(text := f"mine {number}".encode())
            written.add(text)
        assert written <= set(contents(store.results).values())
    assert contents(store.root) == before
