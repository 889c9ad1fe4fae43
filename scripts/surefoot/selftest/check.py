"""One line of a self-test."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str
    figures: dict[str, float] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{'ok' if self.ok else 'FAILED':8}{self.name}: {self.detail}"
