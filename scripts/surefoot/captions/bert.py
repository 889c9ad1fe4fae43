"""BERT's forward pass. Importing transformers takes longer than all the rest of making a motion."""

from collections.abc import Mapping
from pathlib import Path
from typing import Self

from torch import Tensor, nn
from torch.nn import functional

from surefoot.config.inputs.artifacts import model_files
from surefoot.disk import read_json
from surefoot.runner.linear import linear
from surefoot.runner.weights import read_foreign

PLAIN = {"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False}
"""The defaults of transformers' config, which are all that is computed here."""
EMBEDDINGS = "word", "token_type", "position"
OF_A_LAYER = (
    *(f"attention.self.{name}" for name in ("query", "key", "value")),
    *("attention.output.dense", "attention.output.LayerNorm", "intermediate.dense"),
    *("output.dense", "output.LayerNorm"),
)


class Bert(nn.Module):
    """It reads rows without padding, and gives what transformers' `BertModel` gives."""

    def __init__(
        self, weights: Mapping[str, Tensor], layers: int, heads: int, epsilon: float
    ) -> None:
        super().__init__()
        self.layers, self.heads, self.epsilon = layers, heads, epsilon
        self.weights = nn.ParameterDict(
            {name.replace(".", "/"): each.float() for name, each in weights.items()}
        )

    @classmethod
    def of(cls, folder: Path) -> Self | None:
        """Returns None for any other model, and for weights under other names."""
        config = read_json(folder / "config.json")
        if config.get("model_type") != "bert" or any(
            config.get(k, v) != v for k, v in PLAIN.items()
        ):
            return None
        layers, stored = config.get("num_hidden_layers", 12), read_foreign(model_files(folder)[1])
        parts = [
            "embeddings.LayerNorm",
            *(f"encoder.layer.{n}.{part}" for n in range(layers) for part in OF_A_LAYER),
        ]
        names = [f"{part}.{end}" for part in parts for end in ("weight", "bias")]
        names += (f"embeddings.{kind}_embeddings.weight" for kind in EMBEDDINGS)
        if not stored.keys() >= set(names):
            return None
        sizes = config.get("num_attention_heads", 12), config.get("layer_norm_eps", 1e-12)
        return cls({name: stored[name] for name in names}, layers, *sizes)

    def _linear(self, name: str, states: Tensor) -> Tensor:
        return linear(states, self.weights[f"{name}/weight"], self.weights[f"{name}/bias"])

    def _norm(self, name: str, states: Tensor) -> Tensor:
        gain, bias = (self.weights[f"{name}/LayerNorm/{end}"] for end in ("weight", "bias"))
        return functional.layer_norm(states, gain.shape, gain, bias, self.epsilon)

    def forward(self, input_ids: Tensor) -> tuple[Tensor]:
        words, segments, places = (
            self.weights[f"embeddings/{kind}_embeddings/weight"] for kind in EMBEDDINGS
        )
        states = functional.embedding(input_ids, words) + segments[0] + places[: input_ids.shape[1]]
        states = self._norm("embeddings", states)
        for layer in (f"encoder/layer/{number}" for number in range(self.layers)):
            query, key, value = (
                self._linear(f"{layer}/attention/self/{name}", states)
                .unflatten(2, (self.heads, -1))
                .transpose(1, 2)
                for name in ("query", "key", "value")
            )
            mixed = (
                functional.scaled_dot_product_attention(query, key, value)
                .transpose(1, 2)
                .flatten(2)
            )
            states = self._norm(
                f"{layer}/attention/output",
                self._linear(f"{layer}/attention/output/dense", mixed) + states,
            )
            inner = functional.gelu(self._linear(f"{layer}/intermediate/dense", states))
            states = self._norm(
                f"{layer}/output", self._linear(f"{layer}/output/dense", inner) + states
            )
        return (states,)
