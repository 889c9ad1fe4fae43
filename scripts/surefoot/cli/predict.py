"""`surefoot predict`."""

import codecs
import json
from pathlib import Path

from surefoot.cli.motion import Device, new_file
from surefoot.errors import UserError


def predict(
    model: Path,
    table: Path,
    /,
    *,
    out: Path,
    columns: dict[str, str] | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
    device: Device = "auto",
) -> int:
    """Label the rows of a table with a fine-tuned XLNet or encoder.

    Writes the table with all its columns, and adds the predictions and their probabilities.

    Example: `surefoot predict results/xlnet/finetune/classifier new.csv --out labelled.csv`

    Parameters
    ----------
    model
        A fine-tuned model's folder, such as `results/xlnet/finetune/classifier`.
    table
        The rows to label, in any format that the model's task reads. They need no labels.
    out
        A new `.csv` or `.tsv` file to write.
    columns
        Your heading for one of our columns, as in `--columns.text review`.
    sheet
        The sheet to read from a workbook in which several fit.
    encoding
        The table's encoding, by Python's name for it.
    device
        Where to compute. By default on a GPU, if the machine has one.
    """
    from surefoot.artifacts import Artifact
    from surefoot.cli.locked import environments_for, run_locked
    from surefoot.disk import read_json
    from surefoot.files.sheets import table_files

    exported = Artifact.open(model)
    is_export = exported.manifest.kind == "huggingface" and "architecture" not in exported.facts
    if not is_export or "id2label" not in read_json(exported.file("config.json")):
        raise UserError(
            f"{model} is not a fine-tuned model. With finetune.table set, a run writes one to "
            "results/xlnet/finetune/classifier, or under results/encoder."
        )
    if not table.exists():
        raise UserError(f"{table} does not exist. Check the path.")
    new_file("--out", out, ".csv", ".tsv")
    try:
        codecs.lookup(encoding)
    except LookupError as error:
        raise UserError(f"--encoding {encoding} is unknown. Try utf-8 or cp1252.") from error
    names, gpu = environments_for(device)
    out.parent.mkdir(parents=True, exist_ok=True)
    request = {"model": exported.folder, "table": table, "out": out, "columns": columns or {}}
    text = json.dumps(request | {"sheet": sheet, "encoding": encoding, "gpu": gpu}, default=str)
    folders = [exported.folder, out.parent, *([table] if table.is_dir() else [])]
    files = [*exported.folder.iterdir(), *table_files(table)]
    return run_locked(names, ["surefoot.use.predicting", text], folders, files, gpu=gpu)
