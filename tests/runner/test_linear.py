"""Both libraries' products run on any processor, whichever it would choose itself."""

import pytest
import torch
from torch.testing import assert_close

from surefoot.runner import linear


@pytest.fixture(autouse=True)
def as_on_amd(monkeypatch):
    monkeypatch.setattr(linear, "PREFERS_ONEDNN", True)
    monkeypatch.setattr(linear, "FEWEST_MULTIPLICATIONS", 0)
    torch.manual_seed(0)


@pytest.mark.parametrize(("inputs", "outputs"), [(24, 50), (512, 520)])
@pytest.mark.parametrize("frozen", ["nothing", "states", "weight"])
@pytest.mark.parametrize("biased", [True, False])
def test_onednn_gives_the_exact_values_and_gradients_to_rounding(inputs, outputs, frozen, biased):
    # Slices, as a layer's memory and the halves of the position weights are.
    given = {
        "states": torch.randn(3, 2, 67, inputs)[:, 1],
        "weight": torch.randn(outputs, 2 * inputs)[:, inputs:] / inputs**0.5,
    } | ({"bias": torch.randn(outputs)} if biased else {})
    trained = [tensor.requires_grad_() for name, tensor in given.items() if name != frozen]
    above = torch.randn(67, 3, outputs).transpose(0, 1) / 10

    ours = linear.linear(*given.values())
    exact = torch.nn.functional.linear(*(tensor.double() for tensor in given.values())).float()
    assert "OneDnn" in ours.grad_fn.next_functions[0][0].name()
    assert_close(ours, exact)
    assert_close(*(torch.autograd.grad(result, trained, above) for result in (ours, exact)))


def test_bf16_stays_bf16():
    with torch.autocast("cpu", torch.bfloat16):
        assert linear.Linear(8, 8)(torch.randn(200, 8)).dtype == torch.bfloat16


def test_a_result_can_be_changed_in_place():
    states = torch.randn(2, 100, 8, requires_grad=True)
    (layer := linear.Linear(8, 8))(states).mul_(2).sum().backward()
    assert_close(states.grad, 2 * layer.weight.sum(0).expand_as(states))
