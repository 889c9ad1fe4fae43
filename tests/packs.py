"""What the tests of packs share."""

from zipfile import ZipFile

CITATION = "Made up for a test, 2027"


def members(pack):
    with ZipFile(pack) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def replace_in(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))
