"""The motion model's card: what it is, how it scores, and whose data it learned from."""

from pathlib import Path

from surefoot.report.results import Results
from surefoot.wording.credits import limits
from surefoot.wording.verdict import verdict


def write_motion_card(results: Results, path: Path) -> None:
    parts = [
        "# A motion-language model, trained with surefoot",
        f"The folder `model` holds it, with {results.facts['stage3']['parameters']:,} parameters.",
        '```sh\nsurefoot generate model --text "a person walks" --out walks\n```',
        "## Scores",
        *verdict({"evaluate": results.facts["evaluate"]}),
        "`metrics.csv` has all scores, with their intervals and baselines.",
        limits([each for each in results.outline.credits if each.section.startswith("motion")]),
    ]
    path.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
