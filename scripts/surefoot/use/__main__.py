"""`python -m surefoot.use generate|caption REQUEST`, with the request as JSON."""

import json
import sys

from surefoot.errors import explained
from surefoot.use.generating import caption, generate
from surefoot.use.requests import Generation, Request

if __name__ == "__main__":
    command, request = sys.argv[1:]
    with explained():
        if command == "generate":
            generate(Generation.model_validate(json.loads(request)))
        else:
            caption(Request.model_validate(json.loads(request)))
