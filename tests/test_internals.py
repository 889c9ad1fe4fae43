"""Each private name that surefoot uses still does what surefoot needs of it."""

import subprocess
import sys

import pytest
import torch
from bert_score import BERTScorer
from torch import nn
from transformers import AutoTokenizer

from surefoot import internals
from surefoot.runner.linear import Linear, with_our_linear_layers
from surefoot.selftest.text_encoder import write_text_encoder


def test_onednns_product_is_that_of_a_linear_layer():
    rows, layer = torch.randn(5, 3), nn.Linear(3, 4).requires_grad_(False)
    torch.testing.assert_close(internals.onednn_linear(rows, layer.weight, layer.bias), layer(rows))


def test_many_tensors_are_copied_in_one_call():
    targets = [torch.zeros(2), torch.zeros(3)]
    internals.copy_each(targets, [torch.ones(2), torch.full((3,), 2.0)])
    assert [each.tolist() for each in targets] == [[1, 1], [2, 2, 2]]


def test_the_arguments_of_to_give_a_device_a_type_and_whether_it_blocks():
    found = internals.parse_arguments_of_to("cpu", torch.half, non_blocking=True)
    assert found == (torch.device("cpu"), torch.half, True, None)


def test_a_failing_compiler_raises_the_error_that_we_explain():
    def backend(graph, inputs):
        raise OSError("no compiler")

    with pytest.raises(internals.compiler_error(), match="no compiler"):
        torch.compile(lambda values: values + 1, backend=backend)(torch.ones(1))


def test_bertscore_reads_with_the_tokenizer_that_it_is_given(tmp_path, monkeypatch):
    monkeypatch.chdir(write_text_encoder(tmp_path, ["walks", "runs"]))
    AutoTokenizer.from_pretrained(".", model_max_length=16).save_pretrained(".")
    scorer, texts = BERTScorer(".", 1, nthreads=0), (["WALKS"], ["RUNS"])
    assert scorer.score(*texts)[2] < 0.999
    # To this tokenizer, both are the same unknown word.
    internals.replace_tokenizer(scorer, AutoTokenizer.from_pretrained(".", do_lower_case=False))
    assert scorer.score(*texts)[2] > 0.999


def test_fabric_starts_without_torchmetrics_which_can_still_be_imported():
    program = (
        "import sys, surefoot.runner.fabric; assert 'transformers' not in sys.modules; "
        "assert 'torchmetrics' not in sys.modules; import torchmetrics"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_another_librarys_network_gets_our_layers_and_keeps_its_weights():
    network, rows = nn.Sequential(nn.Linear(3, 4), nn.Linear(4, 2, bias=False)), torch.randn(5, 3)
    before = network(rows)
    assert set(map(type, with_our_linear_layers(network))) == {Linear}
    assert torch.equal(network(rows), before)
