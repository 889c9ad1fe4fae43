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
  const links = [...page.querySelectorAll("a:not([download])")].map(link => link.href);
  const shown = [...page.body.querySelectorAll("*")].filter(box => box.offsetWidth);
  const written = shown.filter(box => box.innerText);
  const smallest = Math.min(
    ...written.map(box => parseFloat(getComputedStyle(box).fontSize)),
    ...shown.filter(box => box.src?.startsWith("data:image/svg")).flatMap(typeSizes));
  const long = written.filter(box => box.matches("td, p") && box.innerText.length > 200);
  const narrowest = Math.min(9999, ...long.map(box => box.offsetWidth));
  page.getSelection().selectAllChildren(page.body);
  const pasted = page.getSelection().toString();
  seen.textContent = JSON.stringify({pictures, scripts, text, overflows, background, downloads,
    links, smallest, narrowest, pasted});
}
function typeSizes(image) {
  const svg = atob(image.src.split(",")[1]);
  const scale = image.offsetWidth / parseFloat(svg.match(/viewBox="\\S+ \\S+ (\\S+)/)[1]);
  return [...svg.matchAll(/font(?:-size)?: ?([\\d.]+)px/g)].map(found => scale * found[1]);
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


def printed(page, scratch):
    """The text of the page, as it is printed on A4."""
    sized = scratch / "a4.html"
    sized.write_text(page.read_text() + "<style>@page { size: A4; }</style>")
    options = [f"--user-data-dir={scratch}/chromium", f"--print-to-pdf={scratch}/page.pdf"]
    command = ["unshare", "--map-root-user", "--net", *CHROMIUM.split(), *options, sized.as_uri()]
    subprocess.run(command, capture_output=True, timeout=PATIENCE, check=True)
    return text_of(scratch / "page.pdf")


def text_of(pdf):
    assert "(A4)" in subprocess.check_output(["pdfinfo", pdf], text=True)
    return " ".join(subprocess.check_output(["pdftotext", "-raw", pdf, "-"], text=True).split())


def typeset(table, scratch):
    """The text of a LaTeX table on A4. A box that runs off the page fails the test."""
    preamble = r"\documentclass[a4paper]{article}\usepackage{array,booktabs,graphicx}"
    (scratch / "paper.tex").write_text(
        f"{preamble}\\begin{{document}}\n{table.read_text()}\\end{{document}}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=scratch, capture_output=True, errors="replace", check=False)
    assert (done.returncode, "Overfull" in done.stdout) == (0, False), done.stdout
    return text_of(scratch / "paper.pdf")
