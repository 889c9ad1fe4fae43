"""The default XLNet on the novels, in fp32 and as `precision: auto` trains it here."""

from pathlib import Path

from benchmarks.measuring import (
    make_corpus,
    make_records,
    make_tokenizer,
    pretrain,
    show,
    text_settings,
)


def run(data: Path, folder: Path) -> None:
    settings, seconds = text_settings(data / "text/novels", "small", tokenizer={}), []
    make_corpus(settings, folder)
    make_tokenizer(settings, folder)
    make_records(settings, folder, folder / "tokenizer")
    for precision in ("fp32", "auto"):
        train = settings.train.model_copy(update={"precision": precision})
        metrics, cost = pretrain(settings.model_copy(update={"train": train}), folder, precision)
        seconds.append(cost.cpu_seconds)
        show(
            f"{precision}, in {metrics['precision']}",
            f"held-out loss {metrics['val_loss']:.4f} in {seconds[-1]:.0f} s of CPU time",
        )
    show("times as fast as fp32", f"{seconds[0] / seconds[1]:.2f}")
