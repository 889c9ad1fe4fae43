"""Reads what the fine-tuning of a made-up task has left."""

import csv
import re

from harness import surefoot
from made_up_tasks import write_rows

MAX_LEN = 14


TRAINING = {"steps": 60, "save_steps": 60, "learning_rate": 0.003, "rate_factors": [[1, 1]]}


def verdict_of(study, task):
    """The folder, and the rows of its `predictions.csv`."""
    folder = (study(task, steps=160) if task == "answering" else study(task)).make("judge")
    return folder, rows_of(folder / "predictions.csv")


def rows_of(path, **dialect):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, **dialect))


def predict_on_the_card(folder):
    (code,) = re.findall(r"```python\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)
    exec(code, names := {"folder": str(folder)})
    return names["predict"]


def predicted(model, folder, rows, header):
    write_rows(folder / "new.csv", rows, header)
    done = surefoot("predict", model, folder / "new.csv", "--out", folder / "out.csv")
    assert done.returncode == 0, done.stderr
    return rows_of(folder / "out.csv")
