#!/usr/bin/env python3
"""Writes docs/options.md from `dxrun list`. Run it after `. scripts/activate`.

With --check it writes nothing, and exits with 1 if the page is stale.
"""

import argparse
import difflib
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs/options.md"
OPENING = """\
# Plug-ins and their options

`scripts/options_page.py` writes this page from `dxrun list`, so do not edit it. Each option \
stands with its default, which a domain's `[defaults]` or a mode may change."""
# Each kind's heading, and the page that explains it.
SECTIONS = {
    "generator": ("Generators", "generators.md"),
    "mutator": ("Mutators", "generators.md#mutators"),
    "constraint": ("Constraints", "oracles.md#constraints"),
    "oracle": ("Oracles", "oracles.md#oracles"),
    "validity score": ("Validity scores", "oracles.md#validity"),
    "criterion": ("Criteria", "criteria.md"),
    "study": ("Studies", "studies.md"),
}
# An option that several plug-ins of a kind have alike is listed once for them all, if repeating it
# would take so many characters.
SHARED_FROM = 180
RANGE = ["from", "to", "step"]
PLUG_IN = re.compile(r"(?P<kind>[a-z ]+) (?P<name>\w+): (?P<summary>.*)")
OPTION = re.compile(r'  (?P<key>\w+)(?: = (?P<default>\[.*?\]|".*?"|\S+))? +(?P<meaning>.*)')


@dataclass(frozen=True)
class Option:
    key: str
    default: str
    meaning: str

    def __str__(self) -> str:
        default = f" (`{self.default}`)" if self.default else ""
        meaning = f": {self.meaning}" if self.meaning else ""
        return f"`{self.key}`{default}{meaning}"


@dataclass
class PlugIn:
    name: str
    summary: str
    options: list[Option] = field(default_factory=list)


def parse(listing: str) -> dict[str, list[PlugIn]]:
    kinds: dict[str, list[PlugIn]] = {kind: [] for kind in SECTIONS}
    # A wrapped line goes on with an indent deeper than an option's.
    for block in re.sub(r"\n {4,}", " ", listing).split("\n\n")[1:]:
        first, *rest = block.splitlines()
        head = PLUG_IN.fullmatch(first)
        if head is None or head["kind"] not in kinds:
            sys.exit(f"dxrun list has a plug-in of no known kind: {first}")
        plug_in = PlugIn(head["name"], head["summary"])
        for line in rest:
            option = OPTION.fullmatch(f"{line} ")
            if option is None:
                sys.exit(f"dxrun list has a line that is no option: {line}")
            key, default, meaning = option.groups("")
            plug_in.options.append(Option(key, default, meaning.strip()))
        kinds[head["kind"]].append(plug_in)
    return kinds


def own_lines(options: list[Option]) -> Iterator[str]:
    """A mutator's `from`, `to` and `step` are one range, and so share a line."""
    by_key = {option.key: option for option in options}
    if "from" in by_key:
        first, last, step = (by_key.pop(key) for key in RANGE)
        yield (
            f"`from` (`{first.default}`), `to` (`{last.default}`), `step` (`{step.default}`): "
            f"{first.meaning}"
        )
    yield from map(str, by_key.values())


def section(plug_ins: list[PlugIn]) -> Iterator[str]:
    owners: defaultdict[Option, list[str]] = defaultdict(list)
    for plug_in in plug_ins:
        for option in plug_in.options:
            if option.key not in RANGE:
                owners[option].append(f"`{plug_in.name}`")
    shared = {
        option: names
        for option, names in owners.items()
        if len(option.meaning) * (len(names) - 1) >= SHARED_FROM
    }
    for plug_in in plug_ins:
        yield f"- **`{plug_in.name}`**: {plug_in.summary}"
        own = [option for option in plug_in.options if option not in shared]
        yield from (f"  - {line}" for line in own_lines(own))
    groups: defaultdict[str, list[Option]] = defaultdict(list)
    for option, names in shared.items():
        groups[f"{', '.join(names[:-1])} and {names[-1]}"].append(option)
    for group, options in groups.items():
        yield from ["", f"{group} also take:", ""]
        yield from (f"- {option}" for option in options)


def page(listing: str) -> str:
    lines = [OPENING]
    for kind, plug_ins in parse(listing).items():
        heading, link = SECTIONS[kind]
        lines += ["", f"## [{heading}]({link})", "", *section(plug_ins)]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only compare")
    check = parser.parse_args().check
    text = page(subprocess.check_output(["dxrun", "list"], text=True))
    if not check:
        PAGE.write_text(text)
        return
    changes = list(difflib.unified_diff(PAGE.read_text().splitlines(), text.splitlines(), n=0))
    if changes:
        sys.exit("\n".join([*changes[2:], f"{PAGE} is stale; run scripts/options_page.py"]))


if __name__ == "__main__":
    main()
