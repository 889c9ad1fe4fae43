"""Groups encoded chunks into parts, each the text of one record file in each pass."""

from collections.abc import Sequence

from surefoot.config.inputs.artifacts import RecordLayout
from surefoot.records.layout import forward_rows

FEWEST_TOKENS = 3_000_000
FEWEST_BATCHES = 200  # Each file loses the end of its rows, and starts its memory afresh.


def group_into_parts(chunk_tokens: Sequence[int], layout: RecordLayout) -> list[range]:
    """Groups chunks by text and layout alone, so any number of jobs gives the same files."""
    enough = max(FEWEST_TOKENS, FEWEST_BATCHES * forward_rows(layout) * layout.seq_len)
    starts, tokens, left = [0], 0, sum(chunk_tokens)
    for chunk, count in enumerate(chunk_tokens):
        if tokens >= enough and left >= enough / 4:
            starts.append(chunk)
            tokens = 0
        tokens, left = tokens + count, left - count
    return list(map(range, starts, [*starts[1:], len(chunk_tokens)]))
