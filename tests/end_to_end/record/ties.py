"""Checks the numbers of a text against the cells that they are tied to.

A tie is a phrase of the text with # in place of each number, followed by those numbers in order.
The text may round them to as many decimals as it likes. A phrase that stands alone, with its
numbers written out, declares that they are settings and were not measured.
"""

import re
from dataclasses import dataclass

from cells import Numbers

COUNTS = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen twenty"
)
# Each word has a value, and a distance from it within which the word is still true.
WORDS = {word: (value, 0) for value, word in enumerate(COUNTS.split(), 1)}
WORDS |= {"half": (0.5, 0.1), "twice": (2, 0.25), "doubles": (2, 0.25)}
# The digits of a name, such as LeNet-5 or L1, are no number.
DIGITS = r"(?<![\w.])(?<![A-Za-z]-)(?:(?<![\w-])[-+])?\d+(?:,\d{3})*(?:\.\d+)?"
NUMBER = rf"(?:{DIGITS}|\b(?i:{'|'.join(WORDS)})\b)"
# These are citations, links, the numerals of a list, and "one" where it is mostly a pronoun.
EXEMPT = re.compile(
    r"\b(?:Tables?|Figures?) \d+(?: to \d+)?|\b[A-Z]{3,} (?:19|20)\d\d\b|\]\([^)]*\)|^\d+\. "
    r"|(?<! on )\b[Oo]ne\b",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Tied:
    """One number of the text, with the numbers of the record that it must agree with."""

    start: int
    text: str
    numbers: tuple

    def agrees(self):
        if self.text.lower() in WORDS:
            value, slack = WORDS[self.text.lower()]
        else:
            value = float(self.text.replace(",", ""))
            slack = 0.5 / 10 ** len(self.text.partition(".")[2])
        return all(abs(number.value - value) <= slack + 1e-9 for number in self.numbers)


def find(phrase, text):
    # A tie may also give the digit of a name, as in "LeNet-#".
    slot = rf"({NUMBER}|(?<=[a-z]-)\d+)"
    pattern = re.escape(phrase).replace(r"\#", slot).replace(r"\ ", r"\s+")
    # A phrase may not stop in the middle of a word or a number.
    found = list(re.finditer(rf"(?<!\w){pattern}(?!\w|[.,]\d)", text))
    if len(found) != 1:
        raise LookupError(f"the text has {phrase!r} {len(found)} times")
    return found[0]


def bind(tie, text):
    phrase, *lists = tie
    found = find(phrase, text)
    wanted = [n if isinstance(n, Numbers) else (n,) for numbers in lists for n in numbers]
    if len(wanted) != found.re.groups:
        raise LookupError(f"{phrase!r} is tied to {len(wanted)} numbers")
    return [Tied(found.start(i), found[i], numbers) for i, numbers in enumerate(wanted, 1)]


def resolve(text, record, sections):
    """Returns the tied numbers, the stretches of text that are settings, and the broken ties."""
    tied, settings, broken = [], [], []
    for section in sections:
        try:
            ties = list(section(record))
        except LookupError as error:
            broken.append(f"{section.__name__}: {error}")
            continue
        for tie in ties:
            try:
                if isinstance(tie, str):
                    settings.append(find(tie, text).span())
                else:
                    tied += bind(tie, text)
            except LookupError as error:
                broken.append(f"{section.__name__}: {error}")
    return tied, settings, broken


def faults(text, record, sections):
    tied, settings, found = resolve(text, record, sections)

    def at(start):
        return f"line {len(text[: start + 1].splitlines())}"

    for one in tied:
        if not one.agrees():
            values = ", ".join(f"{number.value:g}" for number in one.numbers)
            cells = "; ".join(str(cell) for number in one.numbers for cell in number.cells)
            found.append(f"{at(one.start)} says {one.text}, but the record has {values} ({cells})")
    spans = settings + [match.span() for match in EXEMPT.finditer(text)]
    known = {one.start for one in tied}.union(*(range(*span) for span in spans))
    for match in re.finditer(NUMBER, text):
        if match.start() not in known:
            around = text[max(0, match.start() - 30) : match.end() + 30]
            found.append(f"{at(match.start())}: {match[0]} is not tied, in {around!r}")
    return found
