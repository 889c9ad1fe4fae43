import json

import pytest

from surefoot.artifacts import Artifact, Job
from surefoot.artifacts.facts import SeenRowsFacts
from surefoot.artifacts.manifest import StepConfig
from surefoot.errors import UserError


def publish(out, text, then=lambda: None):
    with Job("step", StepConfig(), out).publish("note") as draft:
        (draft.folder / f"{text}.txt").write_text(text)
        then()
    return Artifact.open(out, "note")


def test_a_failed_step_leaves_the_earlier_artifact_whole_and_a_good_one_replaces_it(tmp_path):
    first = publish(tmp_path / "out", "first")
    with pytest.raises(ZeroDivisionError):
        publish(tmp_path / "out", "second", then=lambda: 1 / 0)
    assert Artifact.open(tmp_path / "out") == first
    publish(tmp_path / "out", "third")
    assert sorted(path.name for path in tmp_path.rglob("*")) == [
        "manifest.json",
        "out",
        "third.txt",
    ]


def test_facts_of_another_type_are_refused_by_name(tmp_path):
    with Job("step", StepConfig(), tmp_path / "out").publish("seen_rows") as draft:
        draft.facts = SeenRowsFacts(seen=1, unseen=2)
    assert Artifact.open(tmp_path / "out").facts_as(SeenRowsFacts) == {"seen": 1, "unseen": 2}
    manifest = tmp_path / "out/manifest.json"
    manifest.write_text(manifest.read_text().replace('"unseen": 2', '"unseen": "two"'))
    with pytest.raises(UserError, match="is damaged: its fact unseen is missing, or of another"):
        Artifact.open(tmp_path / "out").facts_as(SeenRowsFacts)


def test_another_kind_a_changed_file_and_a_newer_format_are_refused(tmp_path):
    note = publish(tmp_path / "out", "first")
    with pytest.raises(UserError, match="of kind 'note', where 'records' is needed"):
        Artifact.open(note.folder, "records")
    (note.folder / "first.txt").write_text("frost")
    with pytest.raises(UserError, match=r"first.txt is missing, or has changed"):
        note.file("first.txt")
    (note.folder / "manifest.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(UserError, match=r"format version 2.*Upgrade"):
        Artifact.open(note.folder)
