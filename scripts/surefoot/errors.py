"""The error that users are meant to read."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Something the user can put right. The message says what, where, why and the way out."""


@contextmanager
def explained() -> Iterator[None]:
    """Ends the program with the message alone, and keeps tracebacks for our own bugs."""
    try:
        yield
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
