"""A branch may run in the user's own image, or with a site's interpreter."""

import subprocess
import sys
import venv

import pytest

from harness import TINY_XLNET, Study, surefoot
from surefoot import ROOT
from surefoot.config.resolve import ConfigError, resolve
from surefoot.config.sections.study import Hardware
from surefoot.errors import UserError
from surefoot.images.apptainer import Image
from surefoot.images.environments import Environment
from surefoot.images.own import check_own


def image(name):
    subprocess.run([ROOT / "run", "python", "-m", "surefoot.images", name], check=True)
    return Image(Environment(name)).path


@pytest.mark.parametrize("key", ["image", "python"])
def test_a_branch_trains_in_it_and_the_manifest_says_so(key, tmp_path, text_branch):
    (tmp_path / "mine.sif").symlink_to(image("cpu"))
    path = tmp_path / "mine.sif" if key == "image" else sys.executable
    brought = {name: {"path": str(getattr(text_branch, name))} for name in ("records", "tokenizer")}
    study = Study(tmp_path / "study").configure(
        xlnet=TINY_XLNET | {name: TINY_XLNET.get(name, {}) | own for name, own in brought.items()},
        resources={"xlnet": {key: str(path)}},
    )
    study.run("results/xlnet/model/manifest.json")
    assert study.read("xlnet/model/manifest.json")["image"].startswith(f"{path} (python 3.12")
    assert study.read("xlnet/tokenizer/manifest.json")["image"].startswith("data-")
    report = surefoot("doctor", "--local", "--configfile=study.yaml", cwd=study.folder).stdout
    assert f"runs in {path} (python" in report
    assert "cpu-" not in report


def test_the_plan_names_what_an_image_lacks(tmp_path):
    resources = {"xlnet": {"image": str(image("data"))}}
    study = Study(tmp_path / "study").configure(xlnet=TINY_XLNET, resources=resources)
    status, screen = study.attempt("--dry-run")
    assert status == 1
    assert f"error: resources.xlnet.image: {image('data')} lacks " in screen
    assert "torch, pytorch-lightning" in screen


def test_an_old_pytorch_is_refused_and_a_prerelease_of_a_new_one_is_not(tmp_path):
    def faults_with(version):
        venv.create(folder := tmp_path / version, symlinks=True)
        (site,) = folder.glob("lib/*/site-packages")
        (site / f"torch-{version}.dist-info").mkdir()
        (site / f"torch-{version}.dist-info/METADATA").write_text(f"Version: {version}\n")
        with pytest.raises(UserError) as raised:
            check_own("xlnet", Hardware(python=str(folder / "bin/python")), {})
        return str(raised.value)

    assert "has torch 2.9.1+cu126, where 2.11 or newer is needed" in faults_with("2.9.1+cu126")
    assert "has torch" not in faults_with("2.11.0a0+nv")


@pytest.mark.parametrize(
    ("hardware", "words"),
    [
        (Hardware(python=__file__), "cannot be started"),
        (Hardware(python="/bin/true"), "does not run Python"),
        (Hardware(image=__file__), "Name an image with bash and python3"),
    ],
)
def test_a_file_of_another_kind_is_refused(hardware, words):
    with pytest.raises(UserError, match=words):
        check_own("xlnet", hardware, {})


@pytest.mark.parametrize(
    ("hardware", "containers", "words"),
    [
        ({"image": __file__, "python": __file__}, True, "cannot be combined"),
        ({"image": __file__}, False, "needs Apptainer"),
        ({"python": "python3"}, True, "does not exist"),
    ],
)
def test_keys_that_cannot_work_are_mistakes(hardware, containers, words):
    with pytest.raises(ConfigError, match=words):
        resolve({"xlnet": TINY_XLNET, "resources": {"xlnet": hardware}, "containers": containers})
