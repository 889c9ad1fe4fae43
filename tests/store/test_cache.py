"""`surefoot clean --cache` takes only what no version in use needs."""

import subprocess

from surefoot.cli.inventory import clean
from surefoot.disk import shared_lock
from surefoot.images.apptainer import Image
from surefoot.images.environments import Environment
from surefoot.images.unused import use_mark_of


def test_only_unused_images_and_environments_of_other_versions_are_deleted(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("SUREFOOT_CACHE", str(tmp_path))
    for name in ("images", "envs/data-000000000000"):
        (tmp_path / name).mkdir(parents=True)
    names = (
        "cpu-000000000000",
        "cpu-111111111111",
        "cpu-222222222222",
        Image(Environment("cpu")).name,
    )
    old, locked, open_here, *_ = images = [tmp_path / f"images/{n}.sif" for n in (*names, "mine")]
    for image in images:
        image.write_bytes(bytes(2000))

    with (
        shared_lock(use_mark_of(locked)),
        subprocess.Popen(["sh", "-c", "read line", open_here], stdin=subprocess.PIPE),
    ):
        clean(cache=True)
        assert f"2 kB  {old}" in capsys.readouterr().out
        assert old.exists()
        clean(cache=True, yes=True)
    assert [image.exists() for image in images] == [False, True, True, True, True]
    assert not list((tmp_path / "envs").iterdir())
