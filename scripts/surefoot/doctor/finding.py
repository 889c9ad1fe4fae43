"""One line of the doctor's report."""

from typing import Literal, NamedTuple

Level = Literal["ok", "note", "problem"]


class Finding(NamedTuple):
    level: Level
    subject: str
    text: str
    """What was found and, unless it is `ok`, the way out."""

    def __str__(self) -> str:
        return f"{self.level:8}{self.subject:12}{self.text}".replace("\n", "\n" + 20 * " ")
