"""`python -m surefoot.use generate|caption REQUEST`, with the request as JSON."""

import gc
import json
import sys

from surefoot.errors import explained

if __name__ == "__main__":
    gc.disable()  # Importing makes many objects and no garbage, and searching them takes a while.
    from surefoot.use.captioning import caption
    from surefoot.use.generating import generate
    from surefoot.use.requests import Generation, Request

    gc.freeze()
    gc.enable()
    command, request = sys.argv[1:]
    with explained():
        if command == "generate":
            generate(Generation.model_validate(json.loads(request)))
        else:
            caption(Request.model_validate(json.loads(request)))
