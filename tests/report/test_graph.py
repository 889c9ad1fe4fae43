"""The report's picture of the DAG."""

import os
import subprocess
import sys

DRAWING = """
import base64, random
from types import SimpleNamespace as Record
from surefoot.report.graph import dag_picture

random.seed(0)
for _ in range(4):
    steps = {
        f"{branch}{n}": Record(
            reads=[f"{branch}{random.randrange(n)}" for _ in range(2) if n], waits_for=[]
        )
        for branch in ("text", "motion")
        for n in range(15)
    }
    results = Record(outline=Record(steps=steps), pending=[])
    assert (picture := dag_picture(results)) == dag_picture(results)
    svg = base64.b64decode(picture.partition(",")[2]).decode()
    assert all(f">{name}<" in svg for name in steps)
"""


def test_branches_that_share_no_step_are_drawn_the_same_each_time():
    # glibc then fills new and freed memory, so a read beyond an array shows.
    variables = os.environ | {"MALLOC_PERTURB_": "85"}
    subprocess.run([sys.executable, "-c", DRAWING], env=variables, check=True)
