"""All that surefoot needs of other libraries beyond their public interfaces.

`tests/test_internals.py` has a test for each, which fails when its library changes.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

copy_each = torch._foreach_copy_
parse_arguments_of_to = torch._C._nn._parse_to


def onednn_linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
    return product


def compiler_error() -> type[Exception]:
    """Returns what `torch.compile` raises when its backend fails. It is slow to import."""
    from torch._dynamo.exc import ShortenTraceback

    return ShortenTraceback


def replace_tokenizer(bert_scorer: Any, tokenizer: Any) -> None:
    bert_scorer._tokenizer = tokenizer


@contextmanager
def hidden_module(name: str) -> Iterator[None]:
    """Has imports of a module fail, unless it has been imported already."""
    sys.modules.setdefault(name, None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if not sys.modules[name]:
            del sys.modules[name]
