"""The error that users are meant to read."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PAUSED = 75  # EX_TEMPFAIL


def printable(message: str) -> str:
    """Makes a message valid text.

    A file's name may hold bytes that are not UTF-8, which no JSON file or page can store.
    """
    return message.encode(errors="backslashreplace").decode().replace("\\udc", "\\x")


class Paused(Exception):
    """A trainer has saved its state, and leaves the rest to another job."""


class UserError(Exception):
    """Something the user can put right. The message says what, where, why and the way out."""

    def __str__(self) -> str:
        return printable(super().__str__())


class DamagedError(UserError):
    """A file is not as it was written."""


@contextmanager
def explained() -> Iterator[None]:
    """Ends the program with the message alone, and keeps tracebacks for our own bugs."""
    try:
        yield
    except (UserError, OSError) as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            # Of a copy's two names, the second is the one that is written.
            written = error.filename2 or error.filename
            folder = f" in {Path(written).absolute().parent}" if written else ""
            sys.exit(
                f"error: {error.strerror}: the disk or your quota is full{folder}. Make room, and "
                "run the same command again."
            )
        sys.exit(f"error: {error}")
    except Paused as pause:
        print(f"paused {pause}. The same command resumes.", file=sys.stderr)
        sys.exit(PAUSED)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)


def require_known_format(path: object, version: int, ours: int) -> None:
    if version > ours:
        raise UserError(
            f"{path} has format version {version}, and this surefoot reads up to {ours}. It was "
            "written by a newer surefoot. Upgrade this one."
        )
