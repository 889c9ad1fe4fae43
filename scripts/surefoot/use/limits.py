"""What a request may ask for. The command line reads this without any library."""

from surefoot.errors import UserError, printable

FEWEST_FRAMES, USUAL_FRAMES, MOST_FRAMES = 8, 80, 196
FEWEST_FPS, MOST_FPS, LONGEST_LOOP = 5, 240, 160
STANDARD_INPUT = "-"
MOST_CHARACTERS, MOST_SECONDS = 500, 3600


def checked_text(text: str, what: str = "The text") -> str:
    if not 0 < len(text := " ".join(text.split())) <= MOST_CHARACTERS:
        raise UserError(f"{what} has {len(text)} characters. Give 1 to {MOST_CHARACTERS}.")
    if (shown := printable(text)) != text:
        raise UserError(f"{what} has bytes that are not UTF-8: {shown}. Set your terminal to it.")
    return text
