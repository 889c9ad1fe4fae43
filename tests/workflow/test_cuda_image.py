"""The image that GPUs get holds all that a study needs."""

import subprocess

import pytest

from harness import Study
from surefoot import ROOT
from surefoot.images.apptainer import Image
from surefoot.images.environments import Environment


@pytest.mark.slow
def test_the_demo_runs_whole_in_the_cuda_image_on_the_cpu(tmp_path):
    subprocess.run([ROOT / "run", "python", "-m", "surefoot.images", "cuda"], check=True)
    image = Image(Environment("cuda"))
    demo, hardware = {"preset": "demo"}, {"image": str(image.path), "accelerator": "cpu"}
    resources = {"xlnet": hardware, "motion": hardware}
    study = Study(tmp_path / "study").configure(xlnet=demo, motion=demo, resources=resources)
    screen = study.run()
    for folder in ("xlnet/model", "xlnet/huggingface", "motion/model"):
        assert image.name in study.read(f"{folder}/manifest.json")["image"]
    assert "no better than its baseline" not in screen
    assert image.name in (study.results / "report.html").read_text()
