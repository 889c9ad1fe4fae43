"""What the tests that open a report rely on."""

import pytest

POLICY = """<meta http-equiv="Content-Security-Policy" content="default-src 'none'">"""


def test_a_page_that_asks_for_a_picture_from_outside_fails_with_the_browsers_words(
    browse, tmp_path
):
    page = tmp_path / "page.html"
    page.write_text(f"<!doctype html>{POLICY}<img src=outside.png>")
    with pytest.raises(AssertionError, match=r"the console of page\.html says .*outside\.png"):
        browse(page)
