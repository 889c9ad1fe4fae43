"""Our XLNet beside the outputs of the original program."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from surefoot.config.sections.xlnet import ModelSettings, PretrainSettings
from surefoot.runner.schedule import learning_rate
from surefoot.xlnet import tensorflow_names
from surefoot.xlnet.model import Inputs, XLNet
from surefoot.xlnet.optimiser import OriginalAdam
from surefoot.xlnet.permutation import find_targets, visibility
from surefoot.xlnet.weights import public_views, set_weights

TOLERANCE, TRAINED_TOLERANCE = 2e-5, 5e-4


def under_public_names(arrays, prefix, layers):
    variables = {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}
    public = tensorflow_names.under_public_names(variables, layers)
    return {name: torch.from_numpy(value) for name, value in public.items()}


@pytest.fixture(params=["model_bi", "model_uni"])
def original(request, xlnet_reference):
    flags = json.loads((xlnet_reference / request.param / "settings.json").read_text())
    arrays = np.load(xlnet_reference / request.param / "parity.npz")
    shape = ModelSettings(**{name: flags[name] for name in ModelSettings.model_fields})
    model = XLNet(shape, flags["n_token"])
    set_weights(model, under_public_names(arrays, "var/", shape.n_layer))
    rows = len(flags["rows"])
    backwards = torch.arange(rows) >= (rows // 2 if flags["bi_data"] else rows)

    def forward(step, memory):
        given = (
            arrays[f"step{step}/{name}"] for name in ("input_k", "seg_id", "is_masked", "order")
        )
        inputs = Inputs(*(torch.from_numpy(array).long() for array in given), backwards)
        outputs = model(inputs, memory, flags["reuse_len"], flags["num_predict"])
        return outputs, outputs.losses.sum() / outputs.targets.real.sum()

    memory = model.empty_memory(rows, flags["mem_len"])
    return SimpleNamespace(flags=flags, arrays=arrays, model=model, forward=forward, memory=memory)


def assert_same_weights(ours, original, prefix, tolerance):
    shape = original.model.settings
    theirs = under_public_names(original.arrays, prefix, shape.n_layer)
    ours = public_views(ours, shape)
    assert ours.keys() == theirs.keys()
    for name, value in theirs.items():
        assert_allclose(ours[name], value, rtol=0, atol=tolerance, err_msg=name)


def test_losses_memories_and_gradients_match_the_original(original):
    memory, arrays = original.memory, original.arrays
    for step in range(3):
        original.model.zero_grad()
        outputs, loss = original.forward(step, memory)
        loss.backward()
        real, their_real = outputs.targets.real, arrays[f"step{step}/target_mask"] == 1
        gradients = {name: weight.grad for name, weight in original.model.named_parameters()}
        memory = outputs.memory
        for ours, theirs in (
            (loss, arrays[f"step{step}/loss"]),
            (outputs.losses[real], arrays[f"step{step}/token_loss"][their_real]),
            (outputs.states[real], arrays[f"step{step}/query_output"][their_real]),
            (memory.permute(1, 2, 0, 3), arrays[f"step{step}/new_mems"]),
            (torch.nn.utils.get_total_norm(gradients.values()), arrays[f"step{step}/grad_norm"]),
        ):
            assert_allclose(ours.detach(), theirs, rtol=0, atol=TOLERANCE)
        assert_same_weights(gradients, original, f"step{step}/grad/", TOLERANCE)


def test_rates_and_updates_match_the_original(original):
    flags, memory = original.flags, original.memory
    known = {name: flags[name] for name in PretrainSettings.model_fields if name in flags}
    settings = PretrainSettings(steps=flags["train_steps"], **known)
    optimiser = OriginalAdam(
        original.model, settings, [{"params": list(original.model.parameters())}]
    )
    for step in range(3):
        outputs, loss = original.forward(step, memory)
        assert loss.item() == pytest.approx(original.arrays["train/loss"][step], abs=TOLERANCE)
        assert learning_rate(settings, step) == pytest.approx(original.arrays["train/lr"][step])
        for group in optimiser.param_groups:
            group["lr"] = learning_rate(settings, step)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        memory = outputs.memory
    assert_same_weights(original.model.state_dict(), original, "train/var/", TRAINED_TOLERANCE)


@pytest.mark.parametrize(
    "case", [f"half{n:02}" for n in range(16)] + [f"full{n:02}" for n in range(6)]
)
def test_permutation_masks_and_targets_match_the_original(xlnet_reference, case):
    arrays = np.load(xlnet_reference / "permutation_cases.npz")
    whole = case.startswith("full")
    names = (
        ("record_input", "record_is_masked", "order") if whole else ("inputs", "is_masked", "order")
    )
    ids, is_masked, order = (torch.from_numpy(arrays[f"{case}/{n}"]).long()[None] for n in names)
    length, blocked = ids.shape[1], arrays[f"{case}/perm_mask"] == 1
    targets = find_targets(ids, is_masked, int(is_masked.sum()))
    sees = visibility(ids, is_masked, order, targets.positions, length // 2 if whole else length)
    positions = targets.positions[targets.real]

    assert_array_equal(positions, np.flatnonzero(arrays[f"{case}/input_q"]))
    assert_array_equal(sees.key >= sees.content.T, blocked & ~np.eye(length, dtype=bool))
    assert_array_equal(sees.key >= sees.query[targets.real][:, None], blocked[positions.numpy()])
    labels = arrays[f"{case}/{'target' if whole else 'new_targets'}"]
    assert_array_equal(ids[0, positions], labels[arrays[f"{case}/target_mask"] == 1])
    if whole:
        assert_array_equal(positions, arrays[f"{case}/target_mapping"].nonzero()[1])
