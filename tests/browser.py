"""Opens a page in headless Chromium, in a namespace with no network."""

import html
import json
import re
import subprocess

from harness import PATIENCE

# The page allows no script of its own, so another page frames it and looks inside.
ONLOOKER = """<!doctype html><pre id=seen></pre><script>
function look(page) {
  const drawn = [...page.images].filter(image => image.naturalWidth > 0).length;
  const pictures = {drawn, broken: page.images.length - drawn};
  const text = page.body.innerText;
  const scrolls = box => box.scrollWidth > box.clientWidth + 1;
  const boxes = [page.documentElement, ...page.querySelectorAll("div")];
  const overflows = boxes.filter(scrolls).map(box => box.innerText.slice(0, 60));
  const background = getComputedStyle(page.body).backgroundColor;
  const downloads = [...page.querySelectorAll("a[download]")].map(link => link.href);
  const scripts = page.scripts.length;
  seen.textContent = JSON.stringify({pictures, scripts, text, overflows, background, downloads});
}
</script><iframe src="URI" width=WIDTH onload="look(this.contentDocument)"></iframe>"""
CHROMIUM = "chromium --headless --no-sandbox --disable-gpu --allow-file-access-from-files"
CONSOLE_MESSAGE = re.compile(r':CONSOLE\b[^]]*\] "(.*?)", source: (\S*) \(\d+\)$', re.S | re.M)


def open_offline(page, scratch, width=1200, *, dark=False):
    """What it shows. A message on its console, such as a refused request, fails the test."""
    onlooker = scratch / "onlooker.html"
    onlooker.write_text(ONLOOKER.replace("URI", page.as_uri()).replace("WIDTH", str(width)))
    options = [f"--user-data-dir={scratch}/chromium", "--enable-logging=stderr", "--dump-dom"]
    options += ["--blink-settings=preferredColorScheme=0"] * dark
    done = subprocess.run(
        ["unshare", "--map-root-user", "--net", *CHROMIUM.split(), *options, onlooker.as_uri()],
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=True,
    )
    # Chromium's own interface, at chrome://, writes to the same log when the machine is slow.
    messages = [
        text
        for text, source in CONSOLE_MESSAGE.findall(done.stderr)
        if not source.startswith("chrome")
    ]
    assert not messages, f"the console of {page.name} says {messages}"
    seen = json.loads(html.unescape(re.search('id="seen">(.*?)</pre>', done.stdout, re.S)[1]))
    assert seen["scripts"] == 0
    return seen
