"""A step of DistilBERT's further pretraining on the novels, beside transformers' `Trainer`."""

import os
import subprocess
import sys
from pathlib import Path
from statistics import median

import torch
import transformers as stock

from benchmarks.measuring import show
from benchmarks.trainers import GPU, Turns
from benchmarks.xlnet_step import WARM_UP, in_turns
from surefoot.artifacts import Artifact, Machine
from surefoot.artifacts.manifest import step_config
from surefoot.config.sections.encoder import EncoderCorpusSettings, MaskedTrainingSettings
from surefoot.encoder.loading import tokenizer_in
from surefoot.encoder.rows import TRAINING, Rows
from surefoot.runner.callbacks import watched_by
from surefoot.runner.precision import has_fast_bf16
from surefoot.selftest.study import Step
from surefoot.store.hub import fetch

MODEL, ACCELERATE = "distilbert/distilbert-base-uncased", "accelerate==1.12.0"
FILES = "config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"
SETTINGS = MaskedTrainingSettings(steps=1000, batch_size=32 if GPU else 16)
HALVED = has_fast_bf16(torch.device("cuda" if GPU else "cpu"))


def surefoot(folder: Path) -> None:
    inputs = {name: folder / name for name in ("tokens", "start")}
    with watched_by(Turns()):
        step = Step("encoder.pretrain_encoder", step_config(1, 0, train=SETTINGS), inputs)
        step.run(folder / "model", Machine(gpus=int(GPU)))


def transformers(folder: Path) -> None:
    """Trains as `run_mlm.py` does, on rows of the same text that need no padding."""
    tokenizer, turns = tokenizer_in(folder / "start"), Turns()
    rows = Rows(Artifact.open(folder / "tokens").file(TRAINING), tokenizer, SETTINGS.seq_len)
    texts = rows.tokens[: rows.room * (len(rows) - 1)].reshape(-1, rows.room).tolist()

    class Timed(stock.TrainerCallback):
        def on_step_end(self, *_: object, **__: object) -> None:
            turns.step_done(torch.zeros((), device="cuda" if GPU else "cpu"), 1)

    options = stock.TrainingArguments(
        str(folder / "trainer"),
        per_device_train_batch_size=SETTINGS.batch_size,
        max_steps=SETTINGS.steps,
        learning_rate=SETTINGS.learning_rate,
        weight_decay=SETTINGS.weight_decay,
        optim="adamw_torch_fused",
        bf16=HALVED,
        use_cpu=not GPU,
        disable_tqdm=True,
    )
    stock.Trainer(
        stock.AutoModelForMaskedLM.from_pretrained(folder / "start"),
        options,
        stock.DataCollatorForLanguageModeling(tokenizer),
        [{"input_ids": [tokenizer.cls_token_id, *ids, tokenizer.sep_token_id]} for ids in texts],
        callbacks=[Timed()],
    ).train()


def run(data: Path, folder: Path) -> None:
    # Only the peer needs it, so it is in no lock.
    install = ["uv", "pip", "install", "--quiet", "--no-deps", f"--python={sys.executable}"]
    subprocess.run([*install, f"--target={folder}/packages", ACCELERATE], check=True)
    os.environ["PYTHONPATH"] = f"{os.environ['PYTHONPATH']}:{folder}/packages"
    released, *_ = (fetch(MODEL, name, "main") for name in FILES)
    corpus = EncoderCorpusSettings(files=[str(data / "text/novels")])
    Step("text.corpus", step_config(1, corpus=corpus), {}).run(folder / "corpus")
    Step("encoder.bring_encoder", step_config(1), {"start": released}).run(folder / "start")
    inputs = {name: folder / name for name in ("corpus", "start")}
    Step("encoder.tokenize_corpus", step_config(1), inputs).run(folder / "tokens")
    rates = {}
    for name, answers in in_turns(
        folder, ["transformers", "surefoot"], 20 if GPU else 5, "encoder"
    ).items():
        seconds = median(each["seconds"] for each in answers[WARM_UP:])
        rates[name] = SETTINGS.batch_size * SETTINGS.seq_len / seconds
        show(
            f"{name}, in {'bf16' if HALVED else 'fp32'}",
            f"{rates[name]:.0f} tokens/s, {answers[-1]['peak'] / 1e9:.2f} GB",
        )
    show("times as fast as transformers", f"{rates['surefoot'] / rates['transformers']:.2f}")


if __name__ == "__main__":
    {"surefoot": surefoot, "transformers": transformers}[sys.argv[1]](Path(sys.argv[2]))
