"""`python -m surefoot.use.predicting REQUEST` labels a table's rows with a fine-tuned model."""

import json
import sys
from collections.abc import Iterator, Sequence
from itertools import batched, chain, count
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel
from tokenizers import Tokenizer

from surefoot.artifacts import Artifact, Machine
from surefoot.artifacts.facts import FinetunedExportFacts
from surefoot.config.sections.xlnet import XlnetFinetuneSettings
from surefoot.disk import atomic, read_json
from surefoot.errors import UserError, explained, require_known_format
from surefoot.finetuning.heads import WithHead, predict
from surefoot.finetuning.labelled import Example, Row, TableOptions
from surefoot.finetuning.tasks import TASKS
from surefoot.finetuning.tasks.base import EXPORT_VERSION, FinetuneTask
from surefoot.runner.device import device_for
from surefoot.runner.trainable import device_of
from surefoot.runner.weights import load_views
from surefoot.wording.score_files import write_sheet
from surefoot.xlnet import export
from surefoot.xlnet.finetuning import XLNetWithHead
from surefoot.xlnet.model import XLNet

TOKENS_AT_ONCE, ROWS_IN_MEMORY = {"cpu": 2**11, "cuda": 2**15}, 2**13


class Request(BaseModel):
    model: Path
    table: Path
    out: Path
    encoding: str = "utf-8"
    columns: dict[str, str] = {}
    sheet: str | None = None
    gpu: bool = False


def _xlnet(exported: Artifact, name: Any, task: FinetuneTask) -> tuple[WithHead, Tokenizer]:
    config = read_json(exported.file("config.json"))
    xlnet = XLNet(export.settings_in(config), config["vocab_size"])
    model = XLNetWithHead(xlnet, task, XlnetFinetuneSettings(task=name))
    load_views(model.public_views(), exported)
    tokenizer = Tokenizer.from_file(str(exported.file("tokenizer.json")))
    tokenizer.encode_special_tokens = True
    return model, tokenizer


def _encoder(exported: Artifact, name: Any, task: FinetuneTask) -> tuple[WithHead, Tokenizer]:
    from surefoot.encoder.finetuning import EncoderWithHead, tokenizer_for  # It is slow to import.
    from surefoot.encoder.loading import plain

    exported.check_files()
    tokenizer = tokenizer_for(exported.folder, task)
    return EncoderWithHead(exported.folder, name, task, tokenizer), plain(tokenizer)


class Predictor:
    """A model that `judge` has exported."""

    def __init__(self, exported: Artifact, device: torch.device | None = None) -> None:
        config = read_json(exported.file("config.json"))
        facts = exported.facts_as(FinetunedExportFacts)
        version = facts.get("format_version", 1)
        require_known_format(exported.folder, version, EXPORT_VERSION)
        labels = facts.get("labels") or list(config["id2label"].values())
        name = facts.get("task", "classification")
        self.task = TASKS[name](labels, version)
        load = _xlnet if config["model_type"] == "xlnet" else _encoder
        model, self.tokenizer = load(exported, name, self.task)
        self.model = model.eval().to(device)
        self.max_len = read_json(exported.file("tokenizer_config.json"))["model_max_length"]
        self.truncated = 0

    def cells_for(self, rows: Sequence[Row]) -> list[dict[str, str]]:
        """Returns the predicted cells of each row. A row that lacks an input gets none."""
        task = self.task
        examples = {
            number: Example(*task.texts_of(row), None)
            for number, row in enumerate(rows)
            if all(row.cells[column].strip() not in ("", "[]") for column in task.inputs)
        }
        windows = [task.windows(each, self.tokenizer, self.max_len) for each in examples.values()]
        self.truncated += sum(own[0].is_truncated for own in windows)
        most = TOKENS_AT_ONCE[device_of(self.model).type]
        predictions = predict(self.model, list(examples.values()), windows, most, most)
        added = {
            number: task.predicted_cells(example, prediction)
            for (number, example), prediction in zip(examples.items(), predictions, strict=True)
        }
        return [added.get(number, {}) for number in range(len(rows))]


def _apart_from(header: Sequence[str], added: Sequence[str]) -> list[str]:
    """Renames added columns that the table has already, so that earlier predictions are kept."""
    endings = chain([""], (f"_{number}" for number in count(2)))
    options = ([name + ending for name in added] for ending in endings)
    return next(names for names in options if set(header).isdisjoint(names))


def label_table(request: Request) -> None:
    gpu = request.gpu and torch.cuda.is_available()  # The CPU's image may be the only one.
    predictor = Predictor(
        Artifact.open(request.model, "huggingface"), device_for(Machine(gpus=int(gpu)))
    )
    task, path = predictor.task, request.table
    options = TableOptions(request.encoding, request.columns, request.sheet, all_columns=True)
    table = task.open(path, task.headings, task.inputs, options)
    places = list(map(str, range(len(table.header))))
    rows = (Row(table.where(n), cells) for n, cells in table.rows if any(cells.values()))
    both = [
        pair
        for some in batched(rows, ROWS_IN_MEMORY)
        for pair in zip(some, predictor.cells_for(some), strict=True)
    ]
    if not (added := next((list(cells) for _, cells in both if cells), None)):
        raise UserError(f"{path} has no row with {' and '.join(task.inputs)}. Name another table.")

    def lines() -> Iterator[list[str]]:
        yield [*table.header, *_apart_from(table.header, added)]
        for row, cells in both:
            yield [*(row.cells[place] for place in places), *(cells.get(c, "") for c in added)]

    with atomic(request.out) as partial:
        write_sheet(partial, lines(), "\t" if request.out.suffix.lower() == ".tsv" else ",")
    inputs = [repr(theirs) for ours, theirs in table.used.items() if ours != task.label_column]
    empty = [row.where for row, cells in both if not cells]
    print(f"{request.out}: {len(both) - len(empty):,} row(s) labelled from {' and '.join(inputs)}.")
    if empty:
        _notice(f"{len(empty):,} row(s) lack a text, and get no label. The first is {empty[0]}.")
    if predictor.truncated:
        _notice(f"{predictor.truncated:,} row(s) were cut to {predictor.max_len} tokens.")
    if table.other_sheets:
        _notice(f"Only the sheet {table.sheet!r} was read.")


def _notice(message: str) -> None:
    print(f"notice: {message}", file=sys.stderr)


if __name__ == "__main__":
    with explained():
        label_table(Request.model_validate(json.loads(sys.argv[1])))
