import itertools
import random
import subprocess
import sys
from collections import Counter

import pytest

import fuzzing


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("parser", "cases"), [("bvh", 1000), ("gltf", 200), ("records", 10_000)])
def test_a_mutated_file_is_read_or_refused(parser, cases, tmp_path):
    outcomes = Counter(itertools.islice(fuzzing.TARGETS[parser](random.Random(0), tmp_path), cases))
    assert min(outcomes["read"], outcomes["refused"]) > cases / 50


@pytest.mark.slow
@pytest.mark.parametrize("parser", fuzzing.TARGETS)
def test_ten_minutes_of_fuzzing_find_no_crash_or_hang(parser):
    assert (
        subprocess.run([sys.executable, fuzzing.__file__, parser, "600"], check=False).returncode
        == 0
    )
