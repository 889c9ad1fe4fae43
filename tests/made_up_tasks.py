"""A table for each fine-tuning task that a tiny model can learn, in the demo stories' words."""

import csv
import json
import random
import struct

from surefoot.demo.text import MANNERS, PLACES, QUALITIES, THINGS

FILLERS = [*THINGS, *QUALITIES]
WHERE, HOW = "at which spot", "in what way"
OTHERS = f"the doctor {WHERE} {HOW}".split()


def _words(rng, fewest, most):
    return rng.choices(FILLERS, k=rng.randint(fewest, most))


def corpus():
    """From this, a tokenizer makes one piece of each word that the tables use."""
    rng, words = random.Random(0), [*FILLERS, *PLACES, *MANNERS, *OTHERS]
    lines = [" ".join(rng.sample(words, 12)) + "\n" * (1 + (n % 10 == 0)) for n in range(300)]
    return "".join(lines)


def write_rows(path, rows, header=("text", "label"), **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows([header, *rows])
    return path


def xls(path, rows):
    """A bare BIFF8 stream, with one sheet."""

    def record(code, data=b""):
        return struct.pack("<HH", code, len(data)) + data

    def cell(row, column, value):
        place = struct.pack("<HHH", row, column, 0)
        if isinstance(value, str):
            text = struct.pack("<HB", len(value), 1) + value.encode("utf-16-le")
            return record(0x204, place + text)
        return record(0x203, place + struct.pack("<d", value))

    book, sheet = (record(0x809, struct.pack("<HH12x", 0x600, kind)) for kind in (5, 0x10))
    named = record(0x85, struct.pack("<IHBB", len(book) + 17, 0, 1, 0) + b"a")
    cells = b"".join(cell(r, c, v) for r, row in enumerate(rows) for c, v in enumerate(row))
    path.write_bytes(book + named + record(0xA) + sheet + cells + record(0xA))


def classes(count=200):
    rng = random.Random(0)
    places = (PLACES[number % 3] for number in range(count))
    return [(" ".join([*_words(rng, 2, 4), at, *_words(rng, 1, 3)]), at.upper()) for at in places]


def numbers(count=200):
    """Years, so that the unit is far from that of a fresh head's outputs."""
    return [
        (text, 1800 + 50 * len(label) + n % 3) for n, (text, label) in enumerate(classes(count))
    ]


def sentences(count=200):
    """Each is a list of (word, tag). Some are longer than a window."""
    rng, made = random.Random(0), []
    for _ in range(count):
        spans = [[(word, "O")] for word in _words(rng, 2, 12)]
        spans += [[(rng.choice(PLACES), "B-LOC")], [("the", "B-PER"), ("doctor", "I-PER")]]
        rng.shuffle(spans)
        made.append([pair for span in spans for pair in span])
    return made


def as_conll(sentences, separator="\t"):
    return "".join("".join(f"{separator.join(t)}\n" for t in each) + "\n" for each in sentences)


def paragraphs(count=150, without_answers=False):
    """A passage holds a place and a manner, and the question says which of the two is wanted."""
    rng, made = random.Random(0), []
    for number in range(count):
        wanted = {WHERE: rng.choice(PLACES[:3]), HOW: rng.choice(MANNERS[:2])}
        if without_answers and number % 2:
            wanted[HOW] = ""
        words = [*_words(rng, 3, 8), *filter(None, wanted.values())]
        rng.shuffle(words)
        context = " ".join(words).replace(" ", "  ", 1)
        qas = [
            {
                "id": f"{number} {question}",
                "question": question,
                "answers": ([{"text": text, "answer_start": context.index(text)}] if text else []),
                "is_impossible": not text,
            }
            for question, text in wanted.items()
        ]
        made.append({"context": context, "qas": qas})
    return made


def as_squad(paragraphs):
    return json.dumps({"version": "1.1", "data": [{"title": "A", "paragraphs": paragraphs}]})


def write_table(task, folder):
    if task in ("classification", "regression"):
        return write_rows(
            folder / f"{task}.csv", classes() if task == "classification" else numbers()
        )
    path = folder / ("tagging.conll" if task == "tagging" else "answering.json")
    path.write_text(as_conll(sentences()) if task == "tagging" else as_squad(paragraphs()))
    return path
