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


def _all_steps(text: bytes, times: int, folder: Path) -> dict[str, Cost]:
    """Runs the steps on one huge file. The first call trains a tokenizer of the published size."""
    (own := folder / str(times)).mkdir()
    with (own / "text.txt").open("wb") as file:
        file.writelines([text] * times)
    settings = text_settings(own / "text.txt", tokenizer={})
    costs = {"corpus": make_corpus(settings, own)}
    if not (tokenizer := folder / "tokenizer").exists():
        make_tokenizer(settings, own)
        (own / "tokenizer").rename(tokenizer)
    costs |= make_records(settings, own, tokenizer)
    shutil.rmtree(own)
    return costs


def run(data: Path, folder: Path) -> None:
    text = b"\n".join(
        lzma.decompress(path.read_bytes()) for path in sorted(data.glob("text/bench/*.xz"))
    )
    megabytes, peers, runs = len(text) / 1e6, [], []
    _all_steps(text, 1, folder)  # Numba's compiling would else be taken off the cost of a MB.
    for times in (1, TIMES):
        runs.append(_all_steps(text, times, folder))
        peers += [sentencepiece_seconds(folder / "tokenizer/spiece.model", text) for _ in range(2)]
    once, tenfold = runs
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
    first, second = (sum(cost.seconds for cost in costs.values()) for costs in runs)
    show(
        f"all steps on {megabytes:.0f} MB, and on {TIMES} times that",
        f"{first:.0f} s, {second:.0f} s: {second / first:.1f} times",
    )
    growth = max(tenfold[name].peak_bytes / once[name].peak_bytes for name in once)
    show("largest growth of a job's peak memory", f"{growth:.2f} times")
