"""Muon against PyTorch's own, and its skipped steps."""

import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from surefoot.runner import linear, muon
from surefoot.runner.muon import MuonWithAdamW, hidden_matrices, orthogonalised
from surefoot.selftest.pretend_gpu import PretendGpu


def model_and_optimiser():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(64, 128), nn.Linear(128, 64), nn.Linear(64, 3))
    groups = [{"params": list(model.parameters())}]
    return model, MuonWithAdamW(groups, hidden_matrices(model), weight_decay=0.1, fused=True)


def step(model, optimisers, seed, factor=1.0):
    noise = torch.Generator().manual_seed(seed)
    for weight in model.parameters():
        weight.grad = factor * torch.randn(weight.shape, generator=noise)
    for optimiser in optimisers:
        optimiser.found_inf = torch.tensor(float(factor != 1))
        optimiser.step()


def test_updates_are_those_of_pytorchs_muon_and_adamw():
    ours, optimiser = model_and_optimiser()
    start, theirs = copy.deepcopy(ours), copy.deepcopy(ours)
    matrices = [theirs[0].weight, theirs[1].weight]
    others = [w for w in theirs.parameters() if all(w is not matrix for matrix in matrices)]
    peers = (
        torch.optim.Muon(matrices, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, weight_decay=0.1, fused=True),
    )
    for seed in range(3):
        step(ours, [optimiser], seed)
        step(theirs, peers, seed)
    for before, found, wanted in zip(*(m.parameters() for m in (start, ours, theirs)), strict=True):
        # PyTorch iterates in bf16.
        assert (found - wanted).norm() < 0.03 * (wanted - before).norm()


def test_a_step_that_is_not_finite_and_a_resumption_change_nothing():
    (calm, undisturbed), (model, first) = model_and_optimiser(), model_and_optimiser()
    for seed in (0, 1):
        step(calm, [undisturbed], seed)
    step(model, [first], 0)
    step(model, [first], 5, factor=torch.nan)
    second = MuonWithAdamW([{"params": list(model.parameters())}], hidden_matrices(model))
    second.load_state_dict(first.state_dict())
    step(model, [second], 1)
    assert_close(model.state_dict(), calm.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("shape", [(256, 256), (600, 256), (256, 600)])
def test_onednn_orthogonalises_as_pytorchs_own_products_do(shape, monkeypatch):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    monkeypatch.setattr(linear, "PREFERS_ONEDNN", False)
    wanted = orthogonalised(matrix)
    monkeypatch.setattr(linear, "PREFERS_ONEDNN", True)
    assert linear.goes_to_onednn(matrix, min(shape))
    assert_close(orthogonalised(matrix), wanted, atol=1e-4, rtol=0)


def test_a_gpu_takes_matrices_of_one_shape_together_and_gets_the_same_updates(monkeypatch):
    def trained(device):
        torch.manual_seed(0)
        layers = (nn.Linear(*shape, bias=False) for shape in [(64, 96), (96, 64)] * 3)
        model = nn.Sequential(*layers).to(device)
        groups = [{"params": list(model.parameters())}]
        optimiser = MuonWithAdamW(groups, hidden_matrices(model), weight_decay=0.1, fused=True)
        for factor in (1, torch.nan, 1):
            for weight in model.parameters():
                weight.grad = (factor * torch.randn(weight.shape)).to(device)
            optimiser.found_inf = torch.tensor(float(factor != 1)).to(device)
            optimiser.step()
        return [weight.detach().cpu() for weight in model.parameters()]

    alone, shapes = trained("cpu"), []
    monkeypatch.setattr(
        muon, "orthogonalised", lambda m, kind: shapes.append(m.shape) or orthogonalised(m, kind)
    )
    with PretendGpu():
        stacked = trained(torch.device("cuda"))
    assert shapes == [(3, 96, 64), (3, 64, 96)] * 3
    assert_close(stacked, alone, atol=1e-6, rtol=0)


def test_groups_share_a_stack_on_a_gpu_only_if_their_rates_are_equal(monkeypatch):
    shapes = []
    monkeypatch.setattr(muon, "orthogonalised", lambda m, kind: shapes.append(m.shape) or m)
    with PretendGpu():
        model = nn.Sequential(*(nn.Linear(64, 64, bias=False) for _ in range(3))).to(
            torch.device("cuda")
        )
        weights, rates = list(model.parameters()), (0.1, 0.0, 0.1)
        before = [weight.detach().cpu().clone() for weight in weights]
        groups = [{"params": [w], "lr": rate} for w, rate in zip(weights, rates, strict=True)]
        optimiser = MuonWithAdamW(groups, hidden_matrices(model), fused=True)
        for weight in weights:
            weight.grad = torch.ones_like(weight)
        optimiser.found_inf = torch.zeros(()).to("cuda")
        optimiser.step()
        moved = [not w.detach().cpu().equal(old) for w, old in zip(weights, before, strict=True)]
    assert shapes == [(2, 64, 64), (64, 64)]
    assert moved == [True, False, True]


def test_in_bf16_a_cpu_stacks_small_matrices_and_moves_each_as_it_would_alone(monkeypatch):
    def updates():
        torch.manual_seed(0)
        weights = [nn.Parameter(torch.zeros(96, 64)) for _ in range(3)]
        optimiser = MuonWithAdamW([{"params": weights}], set(weights), torch.bfloat16, fused=True)
        for size, weight in zip((1e-3, 1, 1e3), weights, strict=True):
            weight.grad = size * torch.randn_like(weight)
        optimiser.found_inf = torch.zeros(())
        optimiser.step()
        return weights

    shapes = []
    monkeypatch.setattr(
        muon, "orthogonalised", lambda m, kind: shapes.append(m.shape) or orthogonalised(m, kind)
    )
    stacked = updates()
    monkeypatch.setitem(muon.MOST_STACKED_ON_CPU, torch.bfloat16, 1)
    for found, wanted in zip(stacked, updates(), strict=True):
        assert (found - wanted).norm() < 0.03 * wanted.norm()
    assert shapes == [(3, 96, 64), *[(96, 64)] * 3]
