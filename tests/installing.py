"""Virtual environments as users make them, with none of surefoot's locks."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from surefoot.images.environments import Environment, installer_variables


@dataclass
class Installation:
    folder: Path

    @classmethod
    def of(cls, folder, *requirements, python=sys.executable):
        for command in (
            ["venv", "--python", python, folder / "venv"],
            ["pip", "install", "--compile-bytecode", "--python", folder / "venv", *requirements],
        ):
            subprocess.run(["uv", "--quiet", *command], env=installer_variables(), check=True)
        (workflow := Environment("workflow")).install()
        (folder / "system").mkdir()
        wrapper = folder / "system/apptainer"
        wrapper.write_text(f'#!/bin/sh\nPATH={workflow.search_path()}:$PATH exec apptainer "$@"\n')
        wrapper.chmod(0o755)
        return cls(folder)

    def shell(self, apptainer=True):
        """Starts a command as in a shell that has activated it, and has never seen `./run`."""
        path = [self.folder / "venv/bin", *[self.folder / "system"] * apptainer, "/usr/bin", "/bin"]
        path += [Path(found).parent for found in [shutil.which("micromamba")] if found]
        unset = [f"--unset={name}" for name in os.environ if name.startswith("PYTHON")]
        return ["env", *unset, f"PATH={':'.join(map(str, path))}"]

    def attempt(self, *command, cwd, **options):
        """Returns the exit status, and all that appeared on the screen."""
        done = subprocess.run(
            [*self.shell(**options), *command],
            cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False,
        )  # fmt: skip
        return done.returncode, done.stdout

    def run(self, *command, cwd):
        status, screen = self.attempt(*command, cwd=cwd)
        assert status == 0, screen
        return screen
