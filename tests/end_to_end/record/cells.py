"""Reads the record's pages, and finds numbers in them by page, entry, table, row and column.

    rows = record.entry("deepxplore", "mnist_table").table("Differences found")
    rows.where(mode="released")["found"]

Every number remembers the cells that decide it, so that a failure can name them.
"""

import functools
import operator
import re
from dataclasses import dataclass, field, replace

NUMERAL = r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?"


@dataclass(frozen=True)
class Cell:
    page: str
    line: int
    start: int
    column: str
    text: str

    def __str__(self):
        return f"{self.page}.md:{self.line}, {self.column}: {self.text}"


@dataclass(frozen=True)
class Number:
    value: float
    cells: tuple


class Numbers(tuple):
    """Arithmetic works number by number, and `|` puts two lists one after the other."""

    def _with(self, other, operation):
        if not isinstance(other, Numbers):
            other = [Number(other, ())] * len(self)
        return Numbers(
            Number(operation(a.value, b.value), a.cells + b.cells)
            for a, b in zip(self, other, strict=True)
        )

    def __add__(self, other):
        return self._with(other, operator.add)

    def __sub__(self, other):
        return self._with(other, operator.sub)

    def __mul__(self, other):
        return self._with(other, operator.mul)

    def __truediv__(self, other):
        return self._with(other, operator.truediv)

    def __neg__(self):
        return self * -1

    def __abs__(self):
        return self._with(0, lambda value, _: abs(value))

    def __or__(self, other):
        return Numbers([*self, *other])

    def min(self):
        return Numbers([min(self, key=lambda number: number.value)])

    def max(self):
        return Numbers([max(self, key=lambda number: number.value)])

    def span(self):
        return self.min() | self.max()

    def sum(self):
        return Numbers([Number(sum(n.value for n in self), sum((n.cells for n in self), ()))])

    def each(self):
        """Asks that one number of the text stands for all of these."""
        return [self]


@dataclass(frozen=True)
class Rows:
    place: str
    rows: tuple

    def where(self, **patterns):
        """Keeps the rows whose cells match these regular expressions in full."""
        rows = self.rows
        for column, pattern in patterns.items():
            matches = re.compile(str(pattern)).fullmatch
            rows = tuple(row for row in rows if column in row and matches(row[column].text))
        if not rows:
            raise LookupError(f"{self.place} has no row with {patterns}")
        return replace(self, rows=rows)

    def __or__(self, other):
        return Rows(f"{self.place} and {other.place}", self.rows + other.rows)

    def __getitem__(self, column):
        """The number that each cell starts with. An empty cell gives none."""
        return self.read(column, f"^({NUMERAL})")

    def half_width(self, column):
        """Half the width of the interval that follows each cell's number."""
        low = self.read(column, rf"\(({NUMERAL})")
        return (self.read(column, rf"\({NUMERAL}(?:-| to )({NUMERAL})") - low) / 2

    def read(self, column, pattern):
        """The numbers that the groups of a regular expression find in each cell."""
        numbers = []
        for cell in (row[column] for row in self.rows if column in row):
            found = re.search(pattern, cell.text)
            for group in range(1, found.re.groups + 1) if found else []:
                part = replace(cell, start=cell.start + found.start(group), text=found[group])
                numbers.append(Number(float(part.text), (part,)))
        if not numbers:
            raise LookupError(f"{self.place} has no {pattern} in a column {column}")
        return Numbers(numbers)

    def text(self, column):
        if len(self.rows) != 1:
            raise LookupError(f"{self.place} has {len(self.rows)} such rows, and not one")
        return self.rows[0][column].text

    def best(self, column):
        """The row with the highest number in a column."""
        line = self[column].max()[0].cells[0].line
        return replace(self, rows=tuple(row for row in self.rows if row[column].line == line))

    def count(self, **pattern):
        """How many rows match in one column. With no pattern, it counts all rows."""
        if not pattern:
            return Numbers([Number(len(self.rows), ())])
        ((column, wanted),) = pattern.items()
        cells = tuple(r[column] for r in self.rows if re.fullmatch(wanted, r[column].text))
        return Numbers([Number(len(cells), cells)])

    def verdicts(self, *verdicts):
        """How many claims have each of these verdicts."""
        return functools.reduce(operator.or_, (self.count(Verdict=one) for one in verdicts))


@dataclass
class Entry:
    place: str
    tables: list = field(default_factory=list)
    lines: list = field(default_factory=list)

    def table(self, title=""):
        """Finds a table by the start of the line above it. An only table needs no title."""
        found = [rows for above, rows in self.tables if above.startswith(title)]
        if len(found) != 1:
            raise LookupError(f"{self.place} has {len(found)} tables titled {title!r}")
        return Rows(f"{self.place}, table {title!r}", tuple(found[0]))

    def claims(self, pattern):
        return self.table("Claim").where(Claim=f".*(?:{pattern}).*")

    def sentence(self, phrase):
        """The numbers at each # of a line outside the tables. A quoted remark is written by hand,
        so prefer a cell wherever there is one."""
        pattern = re.escape(phrase).replace(r"\#", f"({NUMERAL})")
        return Rows(self.place, tuple({"text": line} for line in self.lines)).read("text", pattern)


@functools.lru_cache(maxsize=64)
def entries_of(page, text):
    """An entry is named by its command, or by its heading if it has none."""
    entry = Entry(f"{page}.md")
    entries, above, columns = {}, "", None
    for number, line in enumerate(text.splitlines(), 1):
        if opening := re.match(r"## (.*)|`dxrun experiments/(\w+)\.toml(.*?)`;", line):
            name = "".join(opening.groups(""))
            entry = entries[name] = Entry(f"{page}.md, entry {name!r}")
        if not line.startswith("|"):
            columns = None
            if line:
                above = line
                entry.lines.append(Cell(page, number, 0, "text", line))
            continue
        parts = list(re.finditer(r"(?<=\| )(.*?) \|", line))
        if columns is None:
            columns = [part[1] for part in parts]
            entry.tables.append(("Claim" if columns[0] == "Claim" else above, []))
        elif not line.startswith("| ---"):
            pairs = zip(columns, parts, strict=True)
            entry.tables[-1][1].append(
                {c: Cell(page, number, p.start(), c, p[1]) for c, p in pairs}
            )
    return entries


@dataclass(frozen=True)
class Record:
    pages: dict

    def entry(self, page, command):
        """The command lacks `dxrun experiments/` and `.toml`, as in "mnist_table --set a=1"."""
        entries = entries_of(page, self.pages[page])
        if command not in entries:
            raise LookupError(f"{page}.md has no entry {command!r}")
        return entries[command]

    def entries(self, page):
        return [entry for entry in entries_of(page, self.pages[page]).values() if entry.tables]

    def claims(self, page, pattern):
        """The matching claims of all entries of a page, so that a new entry changes a count."""
        return functools.reduce(operator.or_, (one.claims(pattern) for one in self.entries(page)))

    def tables(self, page, title):
        """The rows of the table with this title in all entries of a page."""
        return functools.reduce(operator.or_, (one.table(title) for one in self.entries(page)))
