"""Workers that each take one training step for every line that they read.

`python -m benchmarks.trainers WORKER FOLDER` answers each with a line of JSON.
"""

import json
import sys
import time
from contextlib import nullcontext
from pathlib import Path

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from surefoot.artifacts import Artifact, Machine
from surefoot.config.sections.xlnet import XlnetSettings
from surefoot.hardware import peak_memory
from surefoot.records.reading import RecordSet
from surefoot.runner.callbacks import Callback, watched_by
from surefoot.runner.device import tf32_on
from surefoot.runner.loop import Loop, reseed
from surefoot.runner.trainable import on_device
from surefoot.selftest.study import Step, pretraining
from surefoot.xlnet.model import Inputs, XLNet
from surefoot.xlnet.permutation import find_targets, visibility
from surefoot.xlnet.pretraining import Pretraining
from surefoot.xlnet.weights import public_views

GPU = torch.cuda.is_available()


class Turns(Callback):
    """Holds a training between two updates."""

    def __init__(self) -> None:
        self.started, self.reading = time.perf_counter(), 0.0

    def step_done(self, loss: torch.Tensor, micro_batches: int) -> None:
        answer = {
            "loss": float(loss),  # which also waits for a GPU
            "seconds": time.perf_counter() - self.started,
            "reading": self.reading,
            "micro_batches": micro_batches,
            "peak": torch.cuda.max_memory_allocated() if GPU else peak_memory(),
        }
        print(json.dumps(answer), flush=True)
        if not sys.stdin.readline():
            sys.exit()
        self.started = time.perf_counter()

    def on_step_start(self, loop: Loop) -> None:
        self.reading = time.perf_counter() - self.started

    def on_step_end(self, loop: Loop) -> None:
        self.step_done(loop.unread_losses[-1], len(loop.trainable.micro_batches()))


def surefoot(step: Step, out: Path) -> None:
    """The workflow's own step. Where PyTorch would fall back to plain products, it raises."""
    with watched_by(Turns()), sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION) if GPU else nullcontext():
        step.run(out, Machine(gpus=int(GPU), compile=GPU))


def _as_transformers_wants(inputs: Inputs, reuse_len: int, num_predict: int) -> dict:
    targets = find_targets(inputs.ids, inputs.is_masked, num_predict)
    sees = visibility(inputs.ids, inputs.is_masked, inputs.order, targets.positions, reuse_len)
    blocked = sees.key[:, None] >= (sees.content - inputs.is_masked)[:, :, None]
    places = torch.arange(inputs.ids.shape[1], device=inputs.ids.device)
    return {
        "input_ids": inputs.ids,
        "token_type_ids": inputs.seg_id,
        "perm_mask": blocked.float(),
        "target_mapping": (targets.positions[:, :, None] == places).float(),
        "labels": inputs.ids.gather(1, targets.positions),
    }


def transformers(step: Step, settings: XlnetSettings, *, compiled: bool) -> None:
    """Trains `XLNetLMHeadModel` with fused AdamW, from the same weights and on the same batches."""
    from transformers import XLNetConfig, XLNetLMHeadModel

    shape, train = settings.model.shape, settings.train
    records = RecordSet(step.inputs["records"], Artifact.open(step.inputs["index"]))
    layout, device = records.layout, torch.device("cuda" if GPU else "cpu")
    config = shape.model_dump(include={"n_layer", "d_model", "n_head", "d_inner"})
    config |= {"vocab_size": records.vocab_size, "ff_activation": "gelu_new", "bi_data": True}
    config |= {"mem_len": train.mem_len, "reuse_len": layout.reuse_len, "use_mems_train": True}
    model = XLNetLMHeadModel(XLNetConfig(**config, dropout=train.dropout)).train()
    reseed(0)
    reader = Pretraining(XLNet(shape, records.vocab_size), records, train, 0)
    model.load_state_dict(public_views(reader.model.state_dict(), shape), strict=False)
    del reader.model
    optimiser = torch.optim.AdamW(model.to(device).parameters(), 1e-6, fused=True)
    for layer in model.transformer.layer if compiled else ():
        layer.compile(dynamic=False)

    def fit(parts: int, turns: Turns) -> None:
        # The model takes the second half of any batch for reversed, so each part gets both kinds.
        shares = torch.arange(layout.batch_size, device=device).view(2, parts, -1).unbind(1)
        empty = torch.zeros(train.mem_len, shares[0].numel(), shape.d_model, device=device)
        memories = [[empty] * shape.n_layer] * parts
        for number in range(train.steps):
            whole, total = on_device(reader.batch(number, reader.rows).inputs, device), 0
            for part, rows in enumerate(shares):
                inputs = Inputs(*(tensor[rows.flatten()] for tensor in whole))
                given = _as_transformers_wants(inputs, layout.reuse_len, layout.num_predict)
                with torch.autocast(device.type, torch.bfloat16, train.precision == "bf16"):
                    output = model(**given, mems=memories[part])
                (output.loss / parts).backward()
                memories[part], total = output.mems, total + output.loss.detach() / parts
                del output
            torch.nn.utils.clip_grad_norm_(model.parameters(), train.clip)
            optimiser.step()
            optimiser.zero_grad()
            turns.step_done(total, parts)

    for parts in (n for n in range(1, layout.batch_size) if layout.batch_size % (2 * n) == 0):
        try:
            with tf32_on(device):
                fit(parts, Turns())
        except torch.OutOfMemoryError:
            print(f"transformers does not fit in {parts} micro-batch(es)", file=sys.stderr)
        optimiser.zero_grad()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    sys.exit("error: transformers fits in no micro-batches of this batch, which must be even.")


if __name__ == "__main__":
    who, folder = sys.argv[1], Path(sys.argv[2])
    wanted = XlnetSettings.model_validate_json((folder / "settings.json").read_bytes())
    pretrain = pretraining(wanted, folder / f"records of {who}")
    if who == "surefoot":
        surefoot(pretrain, folder / "model")
    else:
        transformers(pretrain, wanted, compiled=who.endswith("compiled"))
