"""Records which files and settings a step reads.

As a program, it runs one step in another environment, and prints the settings that it read.
"""

import ctypes
import importlib
import json
import os
import struct
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from surefoot.artifacts import Job
from surefoot.artifacts.manifest import Provenance, StepConfig
from surefoot.config.sections.base import Section

IN_OPEN, IN_Q_OVERFLOW, IN_ISDIR = 0x20, 0x4000, 0x40000000
EVENT = struct.Struct("iIII")


@contextmanager
def files_opened(*roots):
    """Yields a set that ends up with the files that any process or library has opened."""
    libc, opened = ctypes.CDLL(None, use_errno=True), set()
    folders = [folder for root in roots for folder, _, _ in root.walk()]
    with os.fdopen(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
        watched = {libc.inotify_add_watch(events.fileno(), bytes(f), IN_OPEN): f for f in folders}
        assert -1 not in watched, os.strerror(ctypes.get_errno())
        yield opened
        while data := events.read(2**20):
            while data:
                watch, mask, _, length = EVENT.unpack_from(data)
                name, data = data[EVENT.size :][:length].rstrip(b"\0"), data[EVENT.size + length :]
                assert not mask & IN_Q_OVERFLOW
                if mask & IN_OPEN and not mask & IN_ISDIR:
                    opened.add(watched[watch] / os.fsdecode(name))


@contextmanager
def settings_read(job):
    """Yields a set that ends up with each entry of the recipe that was read, as `name.key`."""
    read, places, given = set(), {}, job.config.settings
    plain = Section.__getattribute__, Section.model_copy, Section.model_dump, Job.setting

    def follow(value, place):
        if isinstance(value, Section):
            places[id(value)] = value, place
            for name, inner in vars(value).items():
                follow(inner, f"{place}.{name}")
        elif isinstance(value, list):
            for number, inner in enumerate(value):
                follow(inner, f"{place}.{number}")
        return value

    def attribute(section, name):
        value = plain[0](section, name)
        if id(section) in places and name in type(section).model_fields:
            read.add(f"{places[id(section)][1]}.{name}")
        return value

    def copy(section, **options):
        made = plain[1](section, **options)
        return follow(made, places[id(section)][1]) if id(section) in places else made

    def dump(section, **options):
        return {
            name: (getattr(section, name, None), value)[1]
            for name, value in plain[2](section, **options).items()
        }

    class Entries(dict):
        def __getitem__(self, name):
            read.add(name)
            return given[name]

        def get(self, name, default=None):
            return self[name] if name in given else default

    job.config.settings = Entries(given)
    with (
        patch.multiple(Section, __getattribute__=attribute, model_copy=copy, model_dump=dump),
        patch.object(Job, "setting", lambda *asked: follow(plain[3](*asked), asked[1])),
    ):
        yield read


def run(module, step_config, provenance, out, inputs):
    """Runs a step, all of whose arguments are JSON, and returns the settings that it read."""

    def paths(value):
        if isinstance(value, list):
            return list(map(paths, value))
        return Path(value) if isinstance(value, str) else value

    made = Provenance(**provenance)
    job = Job(made.name, StepConfig(**step_config), Path(out), provenance=made)
    step = importlib.import_module(f"surefoot.steps.{module}").run
    with settings_read(job) as read:
        step(job, **{role: paths(each) for role, each in inputs.items()})
    return sorted(read)


if __name__ == "__main__":
    print(json.dumps(run(*json.loads(sys.argv[1]))))
