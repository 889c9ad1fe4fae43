"""The licences and citations that a config gives for its data, as a model card shows them."""

import re
from collections.abc import Sequence

from pydantic import BaseModel

CARD = "README.md"


class Credit(BaseModel):
    section: str
    """The dotted name of the config's section that names the data."""
    licence: str | None
    citation: str | None

    @property
    def in_words(self) -> str:
        stated = {"Licence": self.licence, "Cite": self.citation}
        return " ".join(f"{name}: {each.rstrip('.')}." for name, each in stated.items() if each)


def as_text(text: str) -> str:
    """Writes a user's text so that Markdown shows it as it is."""
    return re.sub(r"[^\w ,.;:/()'-]|_", lambda found: f"&#{ord(found[0])};", text)


def limits(credited: Sequence[Credit]) -> str:
    """Returns the section of a model card that says whose terms hold for the model."""
    start = "## Limits\n\nThe model has the biases and the licence terms of its training data"
    if not credited:
        return f"{start}, which this card cannot name. Add both before you share it."
    listed = (f"- `{each.section}`: {as_text(each.in_words)}" for each in credited)
    return "\n".join([f"{start}.", "", *listed])
