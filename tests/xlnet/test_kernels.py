"""The fast paths compute the same model, on the CPU's code and on the GPU's."""

import re

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from surefoot.artifacts import Machine
from surefoot.config.sections.xlnet import PretrainSettings
from surefoot.runner.dropout import Dropout
from surefoot.xlnet import attention, kernels
from surefoot.xlnet.model import Inputs
from surefoot.xlnet.optimiser import OriginalAdam
from toy_xlnet import inputs_with, lively_model


@pytest.fixture
def use_gpu_code(monkeypatch):
    return lambda: monkeypatch.setattr(attention, "head_by_head", kernels.fused)


def losses_and_gradients(model, marked, mem_len):
    torch.manual_seed(1)
    losses = model(inputs_with(marked), torch.randn(3, 3, mem_len, 16), 4, len(marked)).losses
    return losses, torch.autograd.grad(losses.sum(), list(model.parameters()))


@pytest.mark.parametrize(
    ("marked", "mem_len"), [([1, 2, 7, 8], 5), ([0, 1, 2, 3, 5, 6, 9, 12], 0), ([2], 1)]
)
def test_the_fused_kernel_gives_the_cpus_losses_and_gradients(marked, mem_len, use_gpu_code):
    on_cpu = losses_and_gradients(lively_model(), marked, mem_len)
    use_gpu_code()
    assert_close(
        losses_and_gradients(lively_model(), marked, mem_len), on_cpu, rtol=1e-4, atol=2e-5
    )


def test_the_gpus_attention_has_no_scatter_in_its_backward_pass_which_would_sort(use_gpu_code):
    class Noting(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            used.add(func.overloadpacket.__name__)
            return func(*args, **kwargs or {})

    used = set()
    use_gpu_code()
    losses = lively_model()(inputs_with([1, 2, 7, 8]), torch.randn(3, 3, 5, 16), 4, 4).losses
    with Noting():
        losses.sum().backward()
    assert "gather" in used
    assert not [name for name in used if re.search("scatter|index_put|index_add|sort", name)]


def test_the_hand_written_gradient_is_right_under_dropout():
    model, inputs = lively_model(dropout=0.2, dropatt=0.3).double(), inputs_with([1, 2, 7, 8])
    memory = torch.randn(3, 3, 5, 16).double()
    names = [name for name, _ in model.named_parameters()]

    def loss(*weights):
        torch.manual_seed(0)
        given = dict(zip(names, weights, strict=True))
        return torch.func.functional_call(model, given, (inputs, memory, 4, 4)).losses.sum()

    assert torch.autograd.gradcheck(loss, tuple(model.parameters()), fast_mode=True)


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.1)(torch.ones(250_000, 4))
    assert_close((dropped == 0).float().mean(0), torch.full((4,), 0.1), rtol=0, atol=0.003)
    assert dropped.max() == pytest.approx(1 / 0.9)


def test_recomputing_activations_changes_no_byte(text_branch, tmp_path):
    text_branch = text_branch.with_model(n_layer=4)
    dropout = {"dropout": 0.1, "dropatt": 0.1}
    plain = text_branch.pretrain(tmp_path / "plain", **dropout)
    assert (
        text_branch.pretrain(tmp_path / "again", Machine(recompute=True), **dropout).digest
        == plain.digest
    )


@pytest.mark.lengthy
def test_a_layer_compiles_as_one_graph_with_the_same_gradients():
    eager, model = losses_and_gradients(lively_model(), [1, 2, 7, 8], 5), lively_model()
    model.layers[0].compile(backend="aot_eager", fullgraph=True, dynamic=False)
    assert_close(losses_and_gradients(model, [1, 2, 7, 8], 5), eager, rtol=1e-4, atol=2e-5)


def test_a_step_reads_no_value_back_from_its_device(use_gpu_code):
    use_gpu_code()
    inputs = inputs_with([1, 2, 7, 8])
    # Fake tensors have no values, so anything that would wait for one raises.
    with FakeTensorMode() as fake:
        model = lively_model(dropatt=0.1)
        optimiser = OriginalAdam(model, PretrainSettings(), [{"params": list(model.parameters())}])
        with torch.autocast("cpu", torch.bfloat16):
            outputs = model(Inputs(*map(fake.from_tensor, inputs)), model.empty_memory(3, 5), 4, 4)
        outputs.losses.sum().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimiser.step()
        with pytest.raises(Exception, match=r"data-dependent|_local_scalar_dense"):
            bool(outputs.losses.sum() > 0)
    assert len(optimiser.state) == len(list(model.parameters()))
