"""Two workers that each take one training step for every line that they read.

`python -m benchmarks.trainers surefoot|transformers FOLDER` answers each with a line of JSON.
"""

import json
import sys
import time
from pathlib import Path

import torch

from surefoot.artifacts.job import Job, Machine
from surefoot.artifacts.manifest import Artifact, Recipe
from surefoot.artifacts.progress import peak_memory
from surefoot.config.xlnet import ModelSettings, PretrainSettings
from surefoot.records.reading import RecordSet
from surefoot.runner.task import on_device
from surefoot.xlnet.model import Inputs, XLNet
from surefoot.xlnet.permutation import find_targets, visibility
from surefoot.xlnet.pretraining import Pretraining
from surefoot.xlnet.weights import public_views

GPU = torch.cuda.is_available()


class Turns:
    def __init__(self) -> None:
        self.started = time.perf_counter()

    def step_done(self, loss: torch.Tensor, reading: float) -> None:
        answer = {
            "loss": float(loss),  # which also waits for a GPU
            "seconds": time.perf_counter() - self.started,
            "reading": reading,
            "peak": torch.cuda.max_memory_allocated() if GPU else peak_memory(),
        }
        print(json.dumps(answer), flush=True)
        if not sys.stdin.readline():
            sys.exit()
        self.started = time.perf_counter()


def surefoot(job: Job, folder: Path) -> None:
    """The workflow's own step, held between two updates."""
    from surefoot.runner.loop import Loop
    from surefoot.steps.text import pretrain

    class Timed(Loop):
        turns, ended = Turns(), time.perf_counter()

        def training_step(self, slices: list) -> None:
            self.reading = time.perf_counter() - self.ended
            super().training_step(slices)
            self.loss = self.unread_losses[-1]

        def on_train_batch_end(self, *_: object) -> None:
            super().on_train_batch_end()
            self.turns.step_done(self.loss, self.reading)
            self.ended = time.perf_counter()

    sys.modules["surefoot.runner.training"].Loop = Timed
    pretrain.run(job, records=folder / "records", index=folder / "index")


def _as_transformers_wants(inputs: Inputs, reuse_len: int, num_predict: int) -> dict:
    targets = find_targets(inputs.ids, inputs.is_masked, num_predict)
    sees = visibility(inputs.ids, inputs.is_masked, inputs.order, targets.positions, reuse_len)
    blocked = sees.key[:, None] >= (sees.content - inputs.is_masked)[:, :, None]
    return {
        "input_ids": inputs.ids,
        "token_type_ids": inputs.seg_id,
        "perm_mask": blocked.float(),
        "target_mapping": torch.nn.functional.one_hot(
            targets.positions, inputs.ids.shape[1]
        ).float(),
        "labels": inputs.ids.gather(1, targets.positions),
    }


def transformers(job: Job, folder: Path) -> None:
    """`XLNetLMHeadModel` with fused AdamW, from the same weights and on the same batches."""
    from transformers import XLNetConfig, XLNetLMHeadModel

    from surefoot.runner.loop import reseed

    shape, train = job.setting("model", ModelSettings), job.setting("train", PretrainSettings)
    records = RecordSet(folder / "records", Artifact.open(folder / "index"))
    layout, device = records.layout, torch.device("cuda" if GPU else "cpu")
    config = shape.model_dump(include={"n_layer", "d_model", "n_head", "d_inner"})
    config |= {"vocab_size": records.vocab_size, "ff_activation": "gelu_new", "bi_data": True}
    config |= {"mem_len": train.mem_len, "reuse_len": layout.reuse_len, "use_mems_train": True}
    model = XLNetLMHeadModel(XLNetConfig(**config, dropout=train.dropout)).train()
    reseed(job.seed)
    reader = Pretraining(XLNet(shape, records.vocab_size), records, train, job.seed)
    model.load_state_dict(public_views(reader.model.state_dict(), shape), strict=False)
    del reader.model
    optimiser = torch.optim.AdamW(model.to(device).parameters(), 1e-6, fused=True)
    memory = [
        torch.zeros(train.mem_len, layout.batch_size, shape.d_model, device=device)
    ] * shape.n_layer
    turns = Turns()
    for step in range(train.steps):
        inputs = on_device(reader.batch(step, reader.rows).inputs, device)
        given = _as_transformers_wants(inputs, layout.reuse_len, layout.num_predict)
        with torch.autocast(device.type, torch.bfloat16, train.precision == "bf16"):
            output = model(**given, mems=memory)
        output.loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), train.clip)
        optimiser.step()
        optimiser.zero_grad()
        memory, loss = output.mems, output.loss.detach()
        del output
        turns.step_done(loss, 0)


if __name__ == "__main__":
    who, folder = sys.argv[1], Path(sys.argv[2])
    wanted = Recipe.model_validate_json((folder / "recipe.json").read_bytes())
    job = Job(who, wanted, folder / who, Machine(gpus=int(GPU)))
    {"surefoot": surefoot, "transformers": transformers}[who](job, folder)
