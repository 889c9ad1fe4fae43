"""Puts our faster layers into a network of transformers'. Its weights and outputs stay."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from surefoot.runner.dropout import Dropout, is_eager_cpu, kept
from surefoot.runner.linear import with_our_linear_layers

NAME = "surefoot"


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    **more: Any,
) -> tuple[Tensor, None]:
    """On a CPU, PyTorch's dropout and its backward pass in bf16 take longer than plain products."""
    is_plain = query.shape == key.shape and more.get("position_bias") is None
    is_plain &= attention_mask is None or attention_mask.dtype == torch.bool
    if not (is_plain and is_eager_cpu(query) and (dropout or torch.is_autocast_enabled("cpu"))):
        return sdpa_attention_forward(
            module, query, key, value, attention_mask, dropout, scaling, **more
        )
    scores = (query * (scaling or query.shape[-1] ** -0.5)) @ key.mT  # [B, H, S, S]
    if attention_mask is not None:
        scores = scores.masked_fill(~attention_mask, torch.finfo(scores.dtype).min)
    weights = scores.softmax(-1)
    if dropout:
        weights, value = weights * kept(weights, dropout), value / (1 - dropout)
    return (weights @ value).transpose(1, 2).contiguous(), None


def _mask(**given: Any) -> Tensor | None:
    """transformers would ask whether any row is padded, and so wait for a GPU in every step."""
    if given.get("attention_mask") is not None:
        given["allow_is_bidirectional_skip"] = False
    return sdpa_mask(**given)


AttentionInterface.register(NAME, _attention)
AttentionMaskInterface.register(NAME, _mask)


def with_faster_layers(network: Any) -> Any:
    if network.is_backend_compatible():  # Older classes compute their attention themselves.
        network.set_attn_implementation(NAME)
    for name, layer in list(network.named_modules()):
        if type(layer) is nn.Dropout:
            network.set_submodule(name, Dropout(layer.p).train(layer.training))
    return with_our_linear_layers(network)


def logits_at(network: Any, ids: Tensor, places: Tensor, **inputs: Tensor) -> Tensor:
    """Returns a masked language model's logits [B, N, V] at `places` [B, N] alone.

    The head's product with the vocabulary is a third of a small model's work on all positions.
    """

    def keep_places(_module: nn.Module, _inputs: Any, output: Any) -> None:
        states = output.last_hidden_state
        output.last_hidden_state = states.gather(
            1, places[..., None].expand(-1, -1, states.shape[2])
        )

    with network.base_model.register_forward_hook(keep_places):
        logits: Tensor = network(input_ids=ids, **inputs).logits
    return logits
