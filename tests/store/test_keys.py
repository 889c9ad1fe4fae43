"""A key counts all that can change a result, and nothing else."""

import json
import os
import shutil
from pathlib import Path

import pytest

from harness import TINY_MOTION, TINY_XLNET
from surefoot.artifacts import Job
from surefoot.config import defaults
from surefoot.config.dotted import location_settings, lookup, merged, nested, walk
from surefoot.config.inputs.artifacts import DATASET_FILES
from surefoot.config.resolve import resolve
from surefoot.config.sections.study import BRANCHES
from surefoot.errors import UserError
from surefoot.graph import settings
from surefoot.graph import users_files as files
from surefoot.graph.context import Context
from surefoot.store.changes import Changes
from surefoot.store.store import Store
from surefoot.upgrade.rekeying import Rekeying
from surefoot.workflow.graph import graph_of

CONFIG = {
    "xlnet": merged(TINY_XLNET, {"corpus": {"files": "text/"}, "finetune": {"table": "a.tsv"}}),
    "motion": TINY_MOTION | {"dataset": {"sources": {"path": "mocap", "captions": "b.tsv"}}},
}


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(files, "SETTLED_NANOSECONDS", 0)
    for name in ("text/a.txt", "text/b.txt", "mocap/walk.bvh", "a.tsv", "b.tsv"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(name)


def context(config=CONFIG, **more):
    return Context(resolve(config), Path("memory"), **more)


def keys(given=None):
    return {name: node.key for name, node in graph_of(given or context()).steps.items()}


def changed(before, given=None):
    return {name for name, key in keys(given).items() if before.get(name) != key}


def test_no_date_place_or_spelling_of_a_users_file_counts():
    before = keys()
    os.utime("text/a.txt", (0, 0))
    assert keys() == before
    assert keys(context(merged(CONFIG, nested("xlnet.corpus.files", "text")))) == before
    shutil.copytree("text", "books", copy_function=shutil.copyfile)
    Path("books/a.txt").rename("books/A.text")
    Path("mocap").rename("takes")
    moved = {
        "xlnet": {"corpus": {"files": [str(Path("books").absolute())]}},
        "motion": {"dataset": {"sources": {"path": "takes", "captions": "b.tsv"}}},
    }
    assert keys(context(merged(CONFIG, moved), cores=64)) == before


@pytest.mark.parametrize(
    ("name", "reader", "spared"),
    [
        ("text/a.txt", "corpus", "stage3"),
        ("a.tsv", "read_labels", "pretrain"),
        ("b.tsv", "import_mocap", "pretrain"),
        ("mocap/walk.bvh", "import_mocap", "pretrain"),
    ],
)
def test_other_content_of_the_same_size_and_date_changes_the_key(name, reader, spared):
    before, was = keys(), Path(name).stat()
    while Path(name).stat().st_ctime_ns == was.st_ctime_ns:  # The clock of a file system is coarse.
        Path(name).write_text(name.upper())
        os.utime(name, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert reader in changed(before)
    assert spared not in changed(before)


@pytest.mark.parametrize(
    ("old", "new", "reader"),
    [
        ("mocap/walk.bvh", "mocap/run.bvh", "import_mocap"),
        ("text/a.txt", "text/a.jsonl", "corpus"),
        ("text/a.txt", "text/c.txt", "corpus"),
    ],
)
def test_a_name_counts_where_it_gives_an_id_a_format_or_the_order(old, new, reader):
    before = keys()
    Path(old).rename(new)
    assert reader in changed(before)


def test_a_known_file_is_not_read_again(monkeypatch):
    before = keys()
    monkeypatch.setattr(files, "checksum", None)
    assert keys() == before


def test_a_job_refuses_files_that_changed_while_it_waited():
    made, named = graph_of(context()).steps["corpus"].provenance, {"xlnet.corpus.files": ["text/"]}
    files.require_unchanged(made, named, Path("memory"))
    Path("text/new.txt").write_text("more")
    with pytest.raises(UserError, match="have changed since this run began"):
        files.require_unchanged(made, named, Path("memory"))


def test_a_job_loads_no_checksums_until_a_file_has_changed(monkeypatch):
    made, named = graph_of(context()).steps["corpus"].provenance, {"xlnet.corpus.files": ["text/"]}
    with monkeypatch.context() as patched:
        patched.setattr(files, "_checksums", None)
        files.require_unchanged(made, named, Path("memory"))
    Path("text/a.txt").write_text("something longer")
    with pytest.raises(UserError, match="have changed since this run began"):
        files.require_unchanged(made, named, Path("memory"))


def unread_settings(config, among):
    before, unread = keys(context(config)), set()
    for key in among:
        given = context(config)
        section, _, name = key.rpartition(".")
        within = lookup(given.config, section)
        within = within[0] if isinstance(within, list) else within
        if section and key.startswith(BRANCHES) and key not in location_settings():
            if name == "architecture":  # A key counts it as `frames_per_latent`.
                continue
            if name in ("licence", "citation"):  # They count only in the cards' keys, as credits.
                continue
            if (
                isinstance(within[name], dict | list)
                and within[name]
                and name not in ("tasks", "guidance")
            ):
                continue
            within[name] = "another"
            if "decay_share" not in name and keys(given) == before:
                unread.add(key)
    return unread


def test_every_setting_but_a_location_is_in_some_key():
    language = CONFIG | {"motion": {"dataset": CONFIG["motion"]["dataset"]}}
    Path("released").mkdir()
    Path("released/config.json").write_text('{"model_type": "bert"}')
    Path("released/model.safetensors").touch()
    text = {name: CONFIG["xlnet"][name] for name in ("corpus", "finetune")}
    text["minimal_pairs"] = {"table": text["finetune"]["table"]}
    every = merged(CONFIG, {"xlnet": text, "encoder": text | {"model": {"path": "released"}}})
    unread = unread_settings(
        every | language | {"xlnet": every["xlnet"]},
        unread_settings(every, (key for key, _ in walk())),
    )
    # Presets and recipes only choose other settings, and a task's name only its folder. Repeats
    # count as a verdict's inputs. The last serves what is not brought here.
    assert unread == {
        "xlnet.preset", "motion.preset", "xlnet.recipe", "motion.recipe", "xlnet.finetune.name",
        "encoder.finetune.name", "encoder.finetune.repeats", "motion.model.latent_scale",
    }  # fmt: skip


def test_a_new_setting_changes_no_key_until_it_is_set_and_a_changed_default_does(monkeypatch):
    before, known = keys(), defaults.first_defaults() | {"xlnet.train.noise": 0.0}
    monkeypatch.setattr(
        settings, "_first_default", lambda key: known.get(key.replace(".0.", "."), ...)
    )
    for noise, redone in ((0.0, False), (0.1, True)):
        given = context()
        given.config["xlnet"]["train"]["noise"] = noise
        assert ("pretrain" in changed(before, given)) == redone
    assert json.loads(defaults.RECORD.read_text())["xlnet.train.learning_rate"] == 1.5e-3


def test_the_share_of_the_decay_counts_only_under_wsd():
    for method, redone in (("poly", False), ("wsd", True)):
        config = merged(CONFIG, nested("xlnet.train.decay_method", method))
        other = context(merged(config, nested("xlnet.train.decay_share", 0.5)))
        assert ("pretrain" in changed(keys(context(config)), other)) == redone


def test_a_hub_models_commit_counts_and_its_moving_name_does_not():
    def with_hub(revision, commit):
        config = {"motion": {"preset": "demo", "text_model": {"hub": "a/b", "revision": revision}}}
        return keys(context(config, commit_of=lambda *_: commit))["text_model"]

    assert with_hub("main", "1" * 40) == with_hub("v1", "1" * 40) != with_hub("main", "2" * 40)


def test_stored_studies_keep_their_keys():
    """If this fails, every user's study is redone. Only a step's new result justifies that."""
    original = merged(CONFIG, {branch: {"recipe": "original"} for branch in CONFIG})
    one_pair = merged(original, nested("xlnet.finetune.rate_factors", [[1, 1]]))
    found = keys(context(original))
    assert [found[name] for name in ("fill_in", "stage3")] == [
        "37752c8b5214b808",
        "eaebe9953800484b",
    ]
    # These have changed since, and a run finds their results under the keys that they had.
    for config, name, key in (
        (original, "finetune_pretrained_1", "5f1e411de575fb0a"),
        (one_pair, "finetune_baseline_1", "b43de8df4f75fc87"),
    ):
        graph = graph_of(context(config))
        released = Rekeying(Store(Path("results"))).as_released(graph)[graph.steps[name]]
        assert released.key == key


def test_only_a_tagger_of_the_earlier_release_is_trained_again():
    for task, is_kept in (("tagging", False), ("answering", True)):
        graph = graph_of(context(merged(CONFIG, nested("xlnet.finetune.task", task))))
        node = graph.steps["finetune_pretrained_0"]
        assert (
            Rekeying(Store(Path("results"))).as_released(graph)[node].key == node.key
        ) == is_kept


def test_variants_of_the_pretraining_share_their_baselines_and_other_shapes_do_not():
    before = keys()
    baselines = {name for name in before if "baseline" in name}
    for key, value, shared in (("train.learning_rate", 0.1, True), ("model.n_layer", 3, False)):
        redone = changed(before, context(merged(CONFIG, nested(f"xlnet.{key}", value))))
        assert {"pretrain", "finetune_pretrained_0", "judge"} < redone
        assert (len(baselines), baselines - redone) == (2, baselines if shared else set())


def test_a_heading_counts_even_if_it_is_named_like_a_location():
    def flat(**columns):
        return settings.flattened(
            {"a": settings.Setting("xlnet.corpus", {"files": ["a"]} | columns)}
        )

    assert flat() == {}
    assert flat(columns={"path": "A"}) == {"xlnet.corpus.columns.path": "A"}


@pytest.mark.parametrize("change", ["uncaptioned.txt", "folder"])
def test_all_that_is_read_of_a_brought_dataset_counts(change):
    for name in (*DATASET_FILES, "texts/a/walk.txt", "new_joint_vecs/a/walk.npy"):
        Path("brought", name).parent.mkdir(parents=True, exist_ok=True)
        Path("brought", name).write_text(name)
    config = {"motion": TINY_MOTION | {"dataset": {"path": "brought"}}}
    before = keys(context(config))
    if change == "folder":
        Path("brought/texts/a").rename("brought/texts/b")
    else:
        Path("brought", change).write_text("a/walk\n")
    assert "verify_dataset" in changed(before, context(config))


def test_a_change_is_traced_to_its_file_whatever_its_name():
    Path("text/Größe.txt").write_text("one")
    store, earlier = Store(Path("results")), graph_of(context()).steps["corpus"]
    with Job(
        "corpus", earlier.config, *store.folders(earlier), provenance=earlier.provenance
    ).publish("a"):
        store.note_files(*earlier.users_files)
    Path("text/Größe.txt").write_text("other")
    Path("text/a.txt").rename("text/c.txt")
    now = graph_of(context()).steps["corpus"]
    assert Changes(store, [now.provenance], now.users_files).of(now.provenance) == [
        "text/Größe.txt has changed", "text/c.txt is new", "text/a.txt is gone",
    ]  # fmt: skip
