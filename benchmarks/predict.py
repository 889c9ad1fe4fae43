"""`surefoot predict` with an XLNet-Base on 10,000 real rows, beside transformers' `pipeline`."""

import csv
import json
import random
import sys
import time
from itertools import cycle, islice
from pathlib import Path

from benchmarks.measuring import make_corpus, make_tokenizer, measure, show, text_settings
from surefoot import ROOT
from surefoot.artifacts import Artifact, Job
from surefoot.artifacts.facts import FinetunedExportFacts
from surefoot.artifacts.manifest import step_config
from surefoot.finetuning.tasks import TASKS
from surefoot.text.encoding import Encoder
from surefoot.workflow.runtime import CODE
from surefoot.xlnet import export

ROWS, LABELS = 10_000, ["acceptable", "unacceptable"]
BATCH_SIZES, TRIED_ROWS, TIMED_ROWS = (8, 16, 32, 64), 128, 1000
"""The peer takes rows as they come, so its time is in proportion to their number."""


def _write_classifier(data: Path, folder: Path) -> Path:
    """Its weights are random, as their values do not affect the time."""
    from transformers import AutoConfig, XLNetForSequenceClassification, logging

    logging.disable_progress_bar()
    settings, task = text_settings(data / "text/novels"), TASKS["classification"](LABELS)
    make_corpus(settings, folder)
    make_tokenizer(settings, folder)
    pieces = Encoder.of(Artifact.open(folder / "tokenizer"))
    with Job("classifier", step_config(1), folder / "classifier").publish("huggingface") as draft:
        head = task.config(architectures=["XLNetForSequenceClassification"], use_mems_eval=False)
        shape = settings.model.shape, len(pieces.vocabulary), 0, draft.folder
        export.write_config(*shape, **head)
        config = AutoConfig.from_pretrained(draft.folder)
        XLNetForSequenceClassification(config).save_pretrained(draft.folder)
        export.write_config(*shape, **head)  # Ours again, in place of transformers' copy.
        export.write_tokenizer(pieces, draft.folder, model_max_length=128)
        draft.facts = FinetunedExportFacts(
            format_version=task.export_version, task="classification", labels=LABELS
        )
    return folder / "classifier"


def pipeline(model: Path, texts: list[str]) -> None:
    """Prints the best batch size, and the seconds of the start and of a row at that size."""
    started = time.perf_counter()
    import transformers

    label = transformers.pipeline("text-classification", str(model))
    label(texts[:8], batch_size=8)
    start = time.perf_counter() - started

    def seconds(rows: int, batch_size: int) -> float:
        started = time.perf_counter()
        label(texts[:rows], batch_size=batch_size)
        return (time.perf_counter() - started) / rows

    best = min(BATCH_SIZES, key=lambda size: seconds(TRIED_ROWS, size))
    print(json.dumps([best, start, seconds(TIMED_ROWS, best)]))


def run(data: Path, folder: Path) -> None:
    model, texts = _write_classifier(data, folder), []
    for table in sorted(data.glob("tasks/cola.*.csv")):
        with table.open(encoding="utf-8", newline="") as file:
            texts += (row["text"] for row in csv.DictReader(file))
    texts = list(islice(cycle(random.Random(0).sample(texts, len(texts))), ROWS))
    with (table := folder / "rows.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(zip(["text", *texts]))
    (folder / "rows.json").write_text(json.dumps(texts))
    ours = measure(ROOT / "run", "surefoot", "predict", model, table, f"--out={folder}/out.csv")
    peer = measure(sys.executable, "-m", "benchmarks.predict", folder, PYTHONPATH=f"{ROOT}:{CODE}")
    best, start, a_row = json.loads(peer.screen.splitlines()[-1])
    show(
        f"pipeline at batch size {best}, from {TIMED_ROWS:,} rows", f"{start + ROWS * a_row:.0f} s"
    )
    show("surefoot predict", f"{ours.seconds:.0f} s")
    show("times as fast", f"{(start + ROWS * a_row) / ours.seconds:.2f}")


if __name__ == "__main__":
    own = Path(sys.argv[1])
    pipeline(own / "classifier", json.loads((own / "rows.json").read_bytes()))
