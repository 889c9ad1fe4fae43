"""What the hosted CI needs of its machine."""

import os
import subprocess
import sys

import pytest
import yaml

from surefoot import ROOT

SOMEONE_ELSE = 1001


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can own files as another user")
def test_images_are_built_from_a_copy_that_root_reaches_in_a_user_namespace(tmp_path):
    (checkout := tmp_path / "home" / "checkout").mkdir(parents=True)
    (checkout / "image.def").touch()
    for path in (checkout.parent, checkout, checkout / "image.def"):
        os.chown(path, SOMEONE_ELSE, SOMEONE_ELSE)
        path.chmod(0o750)

    def is_readable(folder):
        enter = "from surefoot.images.apptainer import become_root; become_root()"
        program = f"{enter}; import os; exit(2 - os.access('{folder}/image.def', os.R_OK) * 2)"
        return {0: True, 2: False}[subprocess.call([sys.executable, "-c", program])]

    steps = yaml.safe_load((ROOT / ".github/workflows/ci.yaml").read_text())["jobs"]["ci"]["steps"]
    copy, run = (step["run"].removeprefix("sudo ") for step in steps[-2:])
    variables = os.environ | {"COPY": str(tmp_path / "copy")}
    subprocess.run(copy, shell=True, cwd=checkout, env=variables, check=True)
    assert (is_readable(checkout), is_readable(tmp_path / "copy")) == (False, True)
    assert '"$COPY/.ci/run"' in run
