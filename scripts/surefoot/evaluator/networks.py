"""The benchmark's networks, with the parameter names of its `finest.tar`."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence

from surefoot.evaluator.words import CLASSES
from surefoot.mocap.samples import UNIT
from surefoot.mocap.skeleton import CONTACTS
from surefoot.runner.trainable import on_device

SLOPE = 0.2


def _initialise(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Linear | nn.Conv1d | nn.ConvTranspose1d) and layer.bias is not None:
            nn.init.xavier_normal_(layer.weight)
            nn.init.zeros_(layer.bias)


class _OverTime(nn.Module):
    def __init__(self, main: nn.Sequential, width: int) -> None:
        super().__init__()
        self.main, self.out_net = main, nn.Linear(width, width)
        _initialise(self)

    def forward(self, frames: Tensor) -> Tensor:
        output: Tensor = self.out_net(self.main(frames.mT).mT)
        return output


class MovementEncoder(_OverTime):
    """Encodes frames [B, T, F] as movements [B, T / 4, width]."""

    def __init__(self, features: int, hidden: int, width: int) -> None:
        main = nn.Sequential()
        for inputs, outputs in ((features - CONTACTS, hidden), (hidden, width)):
            main.extend([nn.Conv1d(inputs, outputs, 4, 2, 1), nn.Dropout(0.2), nn.LeakyReLU(SLOPE)])
        super().__init__(main, width)

    def forward(self, frames: Tensor) -> Tensor:
        return super().forward(frames[..., :-CONTACTS])


class MovementDecoder(_OverTime):
    def __init__(self, features: int, hidden: int, width: int) -> None:
        main = nn.Sequential()
        for inputs, outputs in ((width, hidden), (hidden, features)):
            main.extend([nn.ConvTranspose1d(inputs, outputs, 4, 2, 1), nn.LeakyReLU(SLOPE)])
        super().__init__(main, features)


class SequenceEncoder(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.input_emb = nn.Linear(inputs, hidden)
        self.hidden = nn.Parameter(torch.randn(2, 1, hidden))
        self.gru = nn.GRU(hidden, hidden, batch_first=True, bidirectional=True)
        self.output_net = nn.Sequential(
            nn.Linear(2 * hidden, hidden),
            nn.LayerNorm(hidden),
            nn.LeakyReLU(SLOPE),
            nn.Linear(hidden, outputs),
        )
        _initialise(self)

    def forward(self, steps: Tensor, lengths: Sequence[int]) -> Tensor:
        """The GRU stops at each length, so an embedding does not depend on its batch.

        The lengths are sorted on the host. Left to PyTorch, that waits for a GPU four times.
        """
        counts, order = torch.tensor(lengths).sort(descending=True)
        longest_first = steps.index_select(0, on_device(order, steps.device))
        packed = pack_padded_sequence(longest_first, counts, batch_first=True)
        packed = packed._replace(data=self.input_emb(packed.data).float())
        with torch.autocast(steps.device.type, enabled=False):  # cuDNN's GRU could take fp16.
            _, last = self.gru(packed, self.hidden.repeat(1, len(steps), 1))
        last = last.index_select(1, on_device(order.argsort(), steps.device))
        embedding: Tensor = self.output_net(torch.cat([last[0], last[1]], dim=1))
        return embedding


class TextEncoder(SequenceEncoder):
    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__(inputs, hidden, outputs)
        self.pos_emb = nn.Linear(CLASSES, inputs)
        _initialise(self.pos_emb)

    def with_classes(self, vectors: Tensor, classes: Tensor) -> Tensor:
        return vectors + self.pos_emb.weight.T[classes] + self.pos_emb.bias


class Widths(NamedTuple):
    features: int
    movement_hidden: int
    movement: int
    word: int
    text: int
    motion: int
    embedding: int


class Encoders(nn.Module):
    def __init__(self, widths: Widths) -> None:
        super().__init__()
        self.widths = widths
        self.movement_encoder = MovementEncoder(*widths[:3])
        self.text_encoder = TextEncoder(widths.word, widths.text, widths.embedding)
        self.motion_encoder = SequenceEncoder(widths.movement, widths.motion, widths.embedding)

    @classmethod
    def from_checkpoint(cls, checkpoint: dict[str, dict[str, Tensor]]) -> "Encoders":
        movement, text = checkpoint["movement_encoder"], checkpoint["text_encoder"]
        hidden, channels, _ = movement["main.0.weight"].shape
        motion_width, movement_width = checkpoint["motion_encoder"]["input_emb.weight"].shape
        text_width, word_width = text["input_emb.weight"].shape
        widths = hidden, movement_width, word_width, text_width, motion_width
        encoders = cls(Widths(channels + CONTACTS, *widths, len(text["output_net.3.weight"])))
        for name, network in encoders.named_children():
            network.load_state_dict(checkpoint[name])
        return encoders

    def texts(self, vectors: Tensor, classes: Tensor, lengths: Sequence[int]) -> Tensor:
        embedding: Tensor = self.text_encoder(
            self.text_encoder.with_classes(vectors, classes), lengths
        )
        return embedding

    def motions(self, frames: Tensor, lengths: Sequence[int]) -> Tensor:
        units = [length // UNIT for length in lengths]
        embedding: Tensor = self.motion_encoder(self.movement_encoder(frames), units)
        return embedding
