"""The steps of the text branch."""

from functools import partial

from surefoot.artifacts.scores import SUFFIXES
from surefoot.config.checkpoints import TORCH_WEIGHTS
from surefoot.config.xlnet import TABLE_KEYS, TABLES, XlnetSettings
from surefoot.graph.context import Context
from surefoot.graph.files import CORPUS, HELD_OUT, RECORDS
from surefoot.graph.node import Input, Node

Targets = dict[str, list[Node]]
"""The last steps of each target, by its name."""
XlnetNode = partial(Node, runtime="xlnet")
VERDICT_FILES = [*(f"metrics{suffix}" for suffix in SUFFIXES), "predictions.csv", "classifier"]


def _start(given: Context, xlnet: XlnetSettings) -> Input | None:
    """The weights that XLNet starts from, if the study brings any."""
    files = given.files("xlnet.model.path")
    if files and files.path.suffix == ".index":
        return Node(
            "read_checkpoint", "text.read_checkpoint", 1,
            settings={"path": given.setting("xlnet.model.path")},
            files=[files],
            gb=2 + 3 * files.megabytes / 1000,
        )  # fmt: skip
    pieces = [] if xlnet.tokenizer.path else [["spiece.model"]]
    return files or given.download(
        "xlnet", "xlnet.model", [["config.json"], TORCH_WEIGHTS, *pieces]
    )


def _corpus(given: Context, xlnet: XlnetSettings) -> Node:
    demo, megabytes = Node("demo_text", "text.demo_text", 1), given.megabytes("xlnet")
    return Node(
        "corpus", "text.corpus", 2,
        settings={"corpus": given.setting("xlnet.corpus")},
        inputs={"demo": demo if xlnet.uses_demo_text else None},
        files=[given.files(CORPUS), given.files(HELD_OUT)],
        minutes=10 + megabytes / 50, gb=2 + megabytes / 5000,
    )  # fmt: skip


def _records(given: Context, xlnet: XlnetSettings, corpus: Node, tokenizer: Node) -> Node:
    megabytes, shards = given.megabytes("xlnet"), given.shards("xlnet")
    settings, passes = {"records": given.setting("xlnet.records")}, xlnet.records.num_passes
    encoded = Node(
        "encode", "text.encode", 1,
        settings={"use_eod": given.setting("xlnet.records.use_eod")},
        inputs={"corpus": corpus, "tokenizer": tokenizer},
        shards=shards, minutes=10 + megabytes / shards / 100,
    )  # fmt: skip
    written = Node(
        "write_records", "text.write_records", 1,
        settings=settings,
        inputs={"encoded": encoded, "tokenizer": tokenizer},
        shards=shards, minutes=10 + passes * megabytes / shards / 200, gb=3,
    )  # fmt: skip
    return Node(
        "records", "text.gather_records", 1, rule="gather_records",
        settings=settings,
        inputs={"written": written, "corpus": corpus, "tokenizer": tokenizer},
        public={"xlnet/records": ""},
        minutes=10 + passes * megabytes / 1000,
    )  # fmt: skip


def _verdict(
    given: Context,
    xlnet: XlnetSettings,
    model: Node,
    tokenizer: Node,
    start: Input | None,
    corpus: Node | None,
) -> Node:
    """`start` is the baseline's starting point. Without one, it starts from random weights.

    `corpus` is the text that the model was pretrained on here, if that is at hand.
    """
    labelled = Node(
        "read_labels", "text.read_labels", 2,
        settings={"table": given.setting("xlnet.finetune", only=TABLE_KEYS)},
        inputs={name: given.files(f"xlnet.finetune.{name}") for name in TABLES},
    )  # fmt: skip
    seen = corpus and Node(
        "find_seen_rows", "text.find_seen_rows", 1,
        inputs={"corpus": corpus, "labelled": labelled},
        minutes=10 + given.megabytes("xlnet") / 50, is_gate=True,
    )  # fmt: skip
    inputs = {"model": model, "tokenizer": tokenizer, "labelled": labelled}
    training = given.setting("xlnet.finetune", without=("repeats", *TABLE_KEYS))
    runs = [
        XlnetNode(
            name := f"finetune_{arm}_{repeat}", "text.finetune", 2, rule="finetune",
            seed=given.study.seed,
            settings={"finetune": training, "arm": arm, "repeat": repeat},
            inputs={**inputs, "start": start if arm == "baseline" else None},
            devices="one", trainings={name: training.key},
        )
        for repeat in range(xlnet.finetune.repeats)
        for arm in ("pretrained", "baseline")
    ]  # fmt: skip
    return XlnetNode(
        "judge", "text.judge", 3,
        settings={
            "repeats": given.setting("xlnet.finetune.repeats"),
            "baseline": "the starting checkpoint" if start else "random weights",
        },
        inputs={**inputs, "runs": runs, "seen": seen},
        public={f"xlnet/finetune/{name}": name for name in VERDICT_FILES},
    )  # fmt: skip


def text_branch(given: Context, xlnet: XlnetSettings) -> Targets:
    """The entry `report` holds what only the report asks for."""
    start, megabytes = _start(given, xlnet), given.megabytes("xlnet")
    corpus = _corpus(given, xlnet) if xlnet.has_text and not xlnet.records.path else None
    sample_mb = min(megabytes, xlnet.tokenizer.sample_mb)
    tokenizer = Node(
        "tokenizer", "text.tokenizer", 1, rule="make_tokenizer",
        settings={
            "tokenizer": given.setting("xlnet.tokenizer"),
            "key": "xlnet.tokenizer.vocab_size",
            "exact": True,
        },
        inputs={"corpus": corpus, "download": start if xlnet.model.hub else None},
        files=[given.files("xlnet.tokenizer.path")],
        public={"xlnet/tokenizer": ""},
        minutes=10 + sample_mb / 4 + megabytes / 2000, gb=2 + sample_mb / 25,
    )  # fmt: skip
    targets = {"tokenizer": [tokenizer]}
    model_node = partial(
        XlnetNode, "pretrain",
        seed=given.study.seed,
        settings={
            "model": given.setting("xlnet.model", without=("path", "hub", "revision")),
            "train": given.setting("xlnet.train"),
        },
        public={"xlnet/model": ""},
    )  # fmt: skip
    if xlnet.has_text:
        records = _records(given, xlnet, corpus, tokenizer) if corpus else given.files(RECORDS)
        index = Node(
            "verify_records", "text.verify_records", 1,
            inputs={"records": records, "tokenizer": tokenizer},
            minutes=10 + xlnet.records.num_passes * megabytes / 200, gb=3,
        )  # fmt: skip
        model = model_node(
            "text.pretrain", 1,
            inputs={"records": records, "index": index, "start": start},
            devices="all", trainings={"pretrain": "xlnet.train"},
        )  # fmt: skip
        filled_in = XlnetNode(
            "fill_in", "text.fill_in", 1,
            inputs={"model": model, "records": records, "index": index, "tokenizer": tokenizer},
        )  # fmt: skip
        targets |= {"records": [index], "report": [filled_in]}
    else:
        inputs = {"start": start, "tokenizer": tokenizer}
        model = model_node("text.convert", 1, rule="convert", inputs=inputs, gb=8)
    export = XlnetNode(
        "export", "text.export", 2,
        inputs={"model": model, "tokenizer": tokenizer},
        public={f"xlnet/{name}": name for name in ("huggingface", "metrics.json")},
        understudy=True,
    )  # fmt: skip
    targets["xlnet"] = [export]
    if xlnet.finetune.table:
        # With no step of our own, the starting checkpoint is the pretrained model itself.
        baseline, text = (start, corpus) if xlnet.train.steps else (None, None)
        targets["xlnet"].append(_verdict(given, xlnet, model, tokenizer, baseline, text))
    return targets
