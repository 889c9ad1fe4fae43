"""Damage to the store is mended, made good by a cheap job, or named. It is never published."""

import os
import shutil
import subprocess

import pytest

from harness import contents, jobs_in
from small_study import model_of
from surefoot import ROOT


def stored_folder(study, rule):
    (folder,) = study.results.glob(f"store/{rule}/[!.]*")
    return folder


def status_of(study, name):
    return next(step for step in study.status()["steps"] if step["name"] == name)


@pytest.mark.parametrize("removed", ["config.json", "model.safetensors"])
def test_truncated_weights_are_mended_from_a_sound_copy(study, removed):
    before = contents(study.results / "xlnet")
    os.truncate(weights := stored_folder(study, "pretrain") / "model.safetensors", 100)
    (study.results / "xlnet/model" / removed).unlink()
    step = status_of(study, "pretrain")
    assert (step["status"], "the next run mends it" in step["message"]) == ("damaged", True)
    assert "A run will mend it" in study.run("--dry-run")
    assert weights.stat().st_size == 100
    screen = study.run()
    assert (jobs_in(screen), "is damaged. It was mended from" in screen) == (set(), True)
    assert contents(study.results / "xlnet") == before
    assert weights.read_bytes() == before["model/model.safetensors"]


def test_a_model_without_a_sound_copy_is_named_and_the_way_out_works(study):
    before, folder = model_of(study), stored_folder(study, "pretrain")
    for weights in study.results.rglob("model.safetensors"):
        os.truncate(weights, 100)
    for arguments in ([], ["--dry-run"]):
        status, screen = study.attempt(*arguments)
        assert (status, "Traceback" in screen, "Done" in screen) == (1, False, False), screen
        assert f"Or delete {folder.relative_to(study.folder)}, and the next run trains" in screen
    assert "no sound copy" in status_of(study, "pretrain")["message"]
    shutil.rmtree(folder)
    assert jobs_in(study.run()) >= {"pretrain", "export"}
    assert model_of(study) == before


def test_what_is_cheap_is_made_again_and_nothing_trains(study):
    (stored_folder(study, "corpus") / "manifest.json").write_text('{"kind": "cor')
    (stored_folder(study, "verify_records") / "offsets.npy").unlink()
    assert "the next run makes it again" in status_of(study, "corpus")["message"]
    screen = study.run()
    assert jobs_in(screen) == {"corpus", "verify_records"}
    assert "offsets.npy is missing" in screen
    assert "pretrain: still holds" in screen


@pytest.mark.parametrize("has_public_copy", [True, False])
def test_half_a_copy_with_its_mark_and_no_manifest_does_not_pass_for_done(study, has_public_copy):
    before, folder = model_of(study), stored_folder(study, "pretrain")
    (folder / ".done").touch()
    for name in ("manifest.json", "model.safetensors"):
        (folder / name).unlink()
    if not has_public_copy:
        shutil.rmtree(study.results / "xlnet")
    assert status_of(study, "pretrain")["status"] != "done"
    assert ("pretrain" in study.planned()) != has_public_copy
    assert jobs_in(study.run()) == (set() if has_public_copy else {"pretrain"})
    assert (model_of(study), status_of(study, "pretrain")["status"]) == (before, "done")


@pytest.mark.parametrize("text", ["", "[]", "{}"])
def test_a_damaged_record_of_the_store_is_named(study, text):
    (study.results / "store/origin.json").write_text(text)
    status, screen = study.attempt()
    assert (status, "Traceback" in screen) == (1, False)
    assert "store/origin.json is damaged. Restore it, or delete it." in screen


def test_status_works_on_a_read_only_mount(study, need):
    need("unshare", "util-linux")
    script = 'mount --bind . . && mount -o remount,bind,ro "$PWD" && cd "$PWD" && ! touch a && "$@"'
    under = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    command = [*under, ROOT / "run", "surefoot", "status"]
    assert subprocess.check_output(command, cwd=study.folder, text=True) == study.surefoot("status")
