import json

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from harness import TextBranch, run_step
from surefoot.artifacts import Artifact
from surefoot.artifacts.manifest import step_config
from surefoot.config.sections.xlnet import ModelSettings
from surefoot.text.encoding import Encoder
from surefoot.text.symbols import CLS, PAD, SEP
from surefoot.xlnet import weights
from surefoot.xlnet.head_start import give_head_start
from surefoot.xlnet.model import ACTIVATIONS, Inputs, XLNet
from surefoot.xlnet.permutation import draw_order
from toy_xlnet import inputs_with, lively_model


@pytest.mark.parametrize(
    "marked", [[1, 2, 7, 8], [0, 1, 2, 3, 5, 6, 9, 12]], ids=["usual", "no context"]
)
def test_no_target_sees_its_own_token_even_without_memory(marked):
    model, inputs = lively_model(), inputs_with(marked)
    before = model(inputs, model.empty_memory(3, 0), 4, len(marked))
    assert before.losses.isfinite().all()
    for column, position in enumerate(marked):
        changed = inputs._replace(ids=inputs.ids.index_fill(1, torch.tensor(position), 8))
        after = model(changed, model.empty_memory(3, 0), 4, len(marked))
        assert_close(after.states[:, column], before.states[:, column])
        assert not torch.allclose(after.states, before.states) or position > 4


def test_a_row_gives_the_same_loss_alone_as_in_its_batch():
    model, inputs = lively_model(), inputs_with([1, 2, 7, 8])
    memory = torch.randn(3, 3, 5, 16)
    together = model(inputs, memory, 4, 4).losses
    for row in range(3):
        alone = model(Inputs(*(part[[row]] for part in inputs)), memory[[row]], 4, 4).losses
        assert_close(alone, together[[row]])
    forwards = model(inputs._replace(backwards=torch.zeros(3, dtype=bool)), memory, 4, 4).losses
    assert not torch.allclose(forwards[1], together[1])


def test_the_dropout_path_computes_the_same_model():
    inputs, memory = inputs_with([1, 2, 7, 8]), torch.randn(3, 3, 5, 16)
    plain = lively_model()(inputs, memory, 4, 4).losses
    assert_close(lively_model(dropout=1e-9, dropatt=1e-9)(inputs, memory, 4, 4).losses, plain)
    for dropout in ({"dropout": 0.3}, {"dropatt": 0.3}):
        assert not torch.allclose(lively_model(**dropout)(inputs, memory, 4, 4).losses, plain)


def test_blocks_keep_their_order_and_share_one_permutation():
    order = draw_order(np.random.default_rng(0), 5, (8, 12), perm_size=4)
    for part in (order[:, :8], order[:, 8:]):
        blocks = part.reshape(5, -1, 4) - 4 * np.arange(part.shape[1] // 4)[:, None]
        assert (blocks == blocks[:, :1]).all()
        assert (np.sort(blocks) == np.arange(4)).all()
    assert len({tuple(row) for row in order}) > 1


def export(branch, model, folder):
    inputs = {"model": model.folder, "tokenizer": branch.tokenizer}
    return Artifact.open(
        run_step("text.export", folder / "export", step_config(1, base_model=""), **inputs)
    )


def test_transformers_loads_the_export_and_computes_the_same(text_branch, tmp_path):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    trained = text_branch.pretrain(tmp_path / "model", learning_rate=0.05)
    export(text_branch, trained, tmp_path)
    theirs, report = AutoModelForCausalLM.from_pretrained(
        tmp_path / "export/huggingface", output_loading_info=True
    )
    assert not any(report.values())
    inputs = inputs_with([1, 7], rows=1)
    ours = weights.load(trained)(inputs, torch.zeros(1, 2, 0, 16), 4, 2)
    blocked = torch.zeros(1, 16, 16)
    blocked[:, :4, 4:] = blocked[:, :4, 1] = blocked[:, 4:, 7] = 1
    logits = theirs(
        inputs.ids,
        token_type_ids=inputs.seg_id,
        perm_mask=blocked,
        target_mapping=torch.eye(16)[None, [1, 7]],
    ).logits
    losses = torch.nn.functional.cross_entropy(logits[0], inputs.ids[0, [1, 7]], reduction="none")
    assert_close(ours.losses[0], losses, rtol=0, atol=2e-5)

    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "export/huggingface")
    texts = ["The  poet ``bows'' to Zoë.", "a <sep> b"]
    first, second = Encoder.of(Artifact.open(text_branch.tokenizer)).encode(texts)
    pair = tokenizer(*texts)
    assert pair.input_ids == [*first, SEP, *second, SEP, CLS]
    assert pair.token_type_ids == [0] * (len(first) + 1) + [1] * (len(second) + 1) + [2]
    assert tokenizer(texts, padding=True).input_ids[1][0] == PAD


def test_a_shape_that_transformers_refuses_keeps_its_metrics_and_gets_a_notice(
    text_branch, stories, tmp_path
):
    branch = TextBranch(tmp_path, stories, model={"d_head": 5, "untie_r": False}).make_records()
    (notice,) = export(branch, branch.pretrain(tmp_path / "model"), tmp_path).manifest.notices
    assert "n_head x d_head (2 x 5)" in notice
    assert not (tmp_path / "export/huggingface").exists()
    assert json.loads((tmp_path / "export/metrics.json").read_text())["steps"] == 6


@pytest.mark.parametrize("untie_r", [True, False])
def test_with_a_head_start_each_head_prefers_its_own_neighbour(untie_r):
    model = XLNet(ModelSettings(n_layer=2, untie_r=untie_r), 3)
    frequencies = torch.tensor([0.5, 0.3, 0.2])
    give_head_start(model, -frequencies.log())
    assert_close(model.output_bias.softmax(0), frequencies)
    codes = model._position_codes(
        torch.tensor([False]), seq_len=64, mem_len=0
    )  # distances 63 ... -63
    for number, layer in enumerate(model.layers):
        keys = codes.project(layer.attention.position.weight).view(127, 4, 64)
        scores = torch.einsum("phe,he->hp", keys, model.biases_of(number).position[:, 0])
        assert (63 - scores.argmax(1)).tolist() == [1, -1, 2, -2]


def test_gelu_in_bf16_is_the_tanh_form_but_for_0_0005_and_its_rounding():
    values = torch.linspace(-8, 8, 4001).bfloat16()
    wanted = torch.nn.functional.gelu(values.float(), approximate="tanh")
    assert_close(ACTIVATIONS["gelu"](values).float(), wanted, atol=5e-4, rtol=2**-8)
    assert torch.equal(ACTIVATIONS["gelu"](values.float()), wanted)
