"""`python -m surefoot.images NAME [--unboxed]` builds an image or an environment."""

import cyclopts

from surefoot.errors import explained
from surefoot.images.apptainer import Image
from surefoot.images.environments import Environment


def provide(name: str, *, unboxed: bool = False) -> None:
    if unboxed:
        Environment(name).install()
    else:
        Image(Environment(name)).provide()


if __name__ == "__main__":
    with explained():
        cyclopts.run(provide)
