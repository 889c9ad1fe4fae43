"""Text to verified records at the `base` preset, beside SentencePiece's encoding alone."""

import lzma
import shutil
import time
from pathlib import Path

from sentencepiece import SentencePieceProcessor

from benchmarks.measuring import (
    Cost,
    make_corpus,
    make_records,
    make_tokenizer,
    show,
    text_settings,
)

TIMES = 10


def sentencepiece_seconds(model: Path, text: bytes) -> float:
    """Returns the CPU time that encoding a MB takes, in one batched call."""
    pieces, lines = SentencePieceProcessor(str(model)), text.decode().splitlines()
    started = time.process_time()
    pieces.encode(lines, num_threads=1)
    return (time.process_time() - started) / (len(text) / 1e6)


def _all_steps(text: bytes, times: int, folder: Path) -> tuple[dict[str, Cost], Cost]:
    """Runs the steps on one huge file, with the published vocabulary size."""
    folder.mkdir()
    with (folder / "text.txt").open("wb") as file:
        file.writelines([text] * times)
    settings = text_settings(folder / "text.txt", tokenizer={})
    costs, tokenizer = {"corpus": make_corpus(settings, folder)}, make_tokenizer(settings, folder)
    return costs | make_records(settings, folder, folder / "tokenizer"), tokenizer


def run(data: Path, folder: Path) -> None:
    text = b"\n".join(
        lzma.decompress(path.read_bytes()) for path in sorted(data.glob("text/bench/*.xz"))
    )
    megabytes, peers, runs = len(text) / 1e6, [], []
    for times in (1, TIMES):
        runs.append(_all_steps(text, times, folder / str(times)))
        peers += [
            sentencepiece_seconds(folder / f"{times}/tokenizer/spiece.model", text)
            for _ in range(2)
        ]
        shutil.rmtree(folder / str(times))
    (once, first_tokenizer), (tenfold, second_tokenizer) = runs
    added = {
        name: (tenfold[name].cpu_seconds - once[name].cpu_seconds) / ((TIMES - 1) * megabytes)
        for name in once
    }
    for name, seconds in added.items():
        peaks = (
            f"{once[name].peak_bytes / 1e6:.0f} MB, then {tenfold[name].peak_bytes / 1e6:.0f} MB"
        )
        show(f"{name}: CPU time for an added MB; peak memory", f"{seconds:.3f} s; {peaks}")
    peer = sum(peers) / len(peers)
    show("SentencePiece's encoding alone", f"{peer:.3f} s")
    show("times SentencePiece", f"{sum(added.values()) / peer:.2f}")
    for cost in (first_tokenizer, second_tokenizer):
        show("tokenizer training", f"{cost.seconds:.0f} s, {cost.peak_bytes / 1e9:.1f} GB")
    first, second = (
        sum(cost.seconds for cost in (*costs.values(), trained)) for costs, trained in runs
    )
    show(
        f"all steps on {megabytes:.0f} MB, and on {TIMES} times that",
        f"{first:.0f} s, {second:.0f} s: {second / first:.1f} times",
    )
    growth = max(tenfold[name].peak_bytes / once[name].peak_bytes for name in once)
    show("largest growth of a job's peak memory, tokenizer aside", f"{growth:.2f} times")
