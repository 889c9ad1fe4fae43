"""What a check finds."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Verdict:
    ok: bool
    detail: str
    figures: dict[str, float] = field(default_factory=dict)


Check = Callable[[], Verdict]
