"""Each number of the record's summary agrees with its cells, and the check of that can fail."""

import random
from dataclasses import dataclass

import choosing_ties
import pytest
import summary_ties
from cells import Record
from harness import ROOT
from ties import WORDS, faults, resolve

RECORD = Record({path.stem: path.read_text() for path in (ROOT / "results").glob("*.md")})
SUMMARY = RECORD.pages["README"]
MUTATIONS = 30


@dataclass
class Document:
    text: str
    sections: list

    def faults(self, text=None, record=RECORD):
        return faults(text or self.text, record, self.sections)

    def sample(self):
        """Tied numbers, each with the document cut down to the section that ties it."""
        parts = [Document(self.text, [section]) for section in self.sections]
        tied = [
            (part, one) for part in parts for one in resolve(self.text, RECORD, part.sections)[0]
        ]
        return random.Random(0).sample(tied, MUTATIONS)

    def objects_to(self, tied, text=None, record=RECORD):
        found, _, broken = resolve(text or self.text, record, self.sections)
        return bool(broken) or any(one.start == tied.start and not one.agrees() for one in found)


@pytest.fixture(params=["summary", "choosing"])
def document(request):
    if request.param == "summary":
        return Document(SUMMARY, summary_ties.SECTIONS)
    tables = choosing_ties.tables_of((ROOT / "docs/choosing.md").read_text())
    return Document(tables, choosing_ties.SECTIONS)


def spliced(text, start, old, new):
    assert text.startswith(old, start)
    return text[:start] + new + text[start + len(old) :]


def with_cell(cell, text):
    lines = RECORD.pages[cell.page].split("\n")
    lines[cell.line - 1] = spliced(lines[cell.line - 1], cell.start, cell.text, text)
    return Record(RECORD.pages | {cell.page: "\n".join(lines)})


def neighbours(number):
    """The numbers that differ from it by one in the last place."""
    if number.lower() in WORDS:
        return ["eleven" if number.lower() == "twelve" else "twelve"]
    decimals, value = len(number.partition(".")[2]), float(number.replace(",", ""))
    return [f"{value + step / 10**decimals:.{decimals}f}" for step in [-1, 1]]


def test_each_number_is_a_setting_or_agrees_with_its_cells(document):
    found = document.faults()
    assert not found, "\n".join(found)


def test_the_summary_is_short():
    assert SUMMARY.count("\n") <= 200


def test_a_change_in_the_last_place_of_a_number_fails(document):
    for part, tied in document.sample():
        changed = [spliced(part.text, tied.start, tied.text, new) for new in neighbours(tied.text)]
        passing = sum(not part.objects_to(tied, text=text) for text in changed)
        # A cell such as 0.8875 is itself rounded, so it may stand for both 0.887 and 0.888.
        halfway = all(f"{number.value:.10g}".endswith("5") for number in tied.numbers)
        assert passing <= halfway * (len(changed) - 1), tied


def test_a_changed_cell_fails_though_its_old_number_stays_on_the_page(document):
    rng = random.Random(1)
    for part, tied in document.sample():
        # A count of rows has no cell of its own.
        cells = [cell for number in tied.numbers for cell in number.cells]
        for cell in rng.sample(cells, min(1, len(cells))):
            # Where two cells share a maximum, only a rise in one of them shows.
            records = (with_cell(cell, new) for new in ["99999", "-99999"])
            assert any(part.objects_to(tied, record=with_note(r, cell)) for r in records), cell


def with_note(record, cell):
    page = f"{record.pages[cell.page]}\nIt was {cell.text}.\n"
    return Record(record.pages | {cell.page: page})


@pytest.mark.parametrize("number", ["7", "0.25", "1,598", "-3", "40%", "3x", "`12`", "seven"])
def test_a_new_number_fails_until_it_is_tied_or_declared(number):
    text = f"{SUMMARY}\nIt then gains {number} more.\n"
    (fault,) = faults(text, RECORD, summary_ties.SECTIONS)
    assert fault.startswith(f"line {text.count('\n')}: ")
    assert "is not tied" in fault
    assert not faults(text, RECORD, [*summary_ties.SECTIONS, lambda _: [f"gains {number} more"]])


def test_a_failure_names_the_line_and_the_cell():
    page = (
        "`dxrun experiments/a.toml --set b=1`; digest\n\nFound.\n\n| arm | found |\n| --- | --- |\n"
    )
    record = Record({"p": page + "| x | 4.26 (1-9) |\n| y | 7 |\n"})

    def section(record):
        yield "finds #", record.entry("p", "a --set b=1").table("Found").where(arm="x")["found"]

    assert faults("It\nfinds 4.3.", record, [section]) == []
    assert faults("It\nfinds 7.", record, [section]) == [
        "line 2 says 7, but the record has 4.26 (p.md:7, found: 4.26)"
    ]
    assert faults("It is gone.", record, [section]) == ["section: the text has 'finds #' 0 times"]
    assert faults("It is gone.", Record({"p": page}), [section]) == [
        "section: p.md, entry 'a --set b=1', table 'Found' has no row with {'arm': 'x'}"
    ]
