"""Runs roc-validator with no network, in an environment of its own: `validate_crate.py PACK`.

It would download RO-Crate's JSON-LD context, and gets the `rocrate` library's copy instead.
"""

import io
import sys
from importlib.resources import files

import requests
import urllib3


def send(adapter, request, **_):
    is_context = request.url.startswith("https://w3id.org/ro/crate/") and "context" in request.url
    body = files("rocrate").joinpath("data/ro-crate.jsonld").read_bytes() if is_context else b""
    answer = urllib3.HTTPResponse(
        io.BytesIO(body),
        headers={"Content-Type": "application/ld+json"},
        status=200 if is_context else 404,
        preload_content=False,
        request_url=request.url,
    )
    return adapter.build_response(request, answer)


if __name__ == "__main__":
    requests.adapters.HTTPAdapter.send = send
    from rocrate_validator.cli import cli

    options = "--no-cache --no-paging --verbose --profile-identifier workflow-run-crate-0.5"
    cli(["--no-interactive", "validate", *options.split(), sys.argv[1]])
