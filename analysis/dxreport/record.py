"""Writes the replication record: python -m dxreport.record RESULT.h5... -o RECORD.md"""

import argparse
import re
import shlex
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from dxreport.cells import as_text, cell
from dxreport.cli import load_all, write_whole
from dxreport.comparison import compare
from dxreport.conclusions import conclusions
from dxreport.pooling import is_comparison, pool
from dxreport.result import Result, ResultError, Table

HEAD = """\
# Replication record

Written by `scripts/replicate` from the result files; only the quoted remarks are written by hand.
The rules behind the verdicts, and what was assumed, are in
[docs/replication.md](../docs/replication.md). Our values are means, with the range over the
repetitions for a number and the 95% interval for a claim's effect.
"""


def _line(cells: Sequence[str]) -> str:
    # Commands stand in code spans, where only the table's own separator needs escaping.
    escaped = [
        re.sub(r"(\|)" if c.startswith("`") else r"([|\\*<\[\]])", r"\\\1", c) for c in cells
    ]
    return "| " + " | ".join(escaped).replace("\n", " ") + " |\n"


def _markdown(header: list[str], rows: Iterable[Sequence[str]]) -> str:
    return _line(header) + _line(["---"] * len(header)) + "".join(map(_line, rows))


def command_of(result: Result) -> str:
    """The run's command, without what is particular to one machine."""
    words = iter(shlex.split(result.attrs["command_line"])[1:])
    kept = ["dxrun"]
    for word in words:
        if word == "--out":
            next(words)
        elif word not in ("--force", "--quiet", "--strict") and not word.startswith("--out="):
            kept.append(word)
    if kept[1:2] == [result.name]:  # a shipped experiment, by its short name
        kept[1] = f"experiments/{result.name}.toml"
    return shlex.join(kept)


def _source(result: Result) -> str:
    notes = [note for table in result.study for note in table.notes]
    named = (re.match(r"Published: (.*? of \w+)(.*? and | et al)?", note) for note in notes)
    return next((match[1] + (" et al." if match[2] else "") for match in named if match), "Our own")


def _claims(result: Result) -> list[list[str]]:
    return [
        [
            f"{row['claim']} ({row['subject']})" if row["subject"] else row["claim"],
            cell(float(row["published"])),
            cell(row["ours"])
            + (f" ({cell(row['low'])} to {cell(row['high'])})" if pd.notna(row["low"]) else ""),
            row["verdict"],
            f"{row['effect']}; needs over {cell(row['needs'])}",
            f"`{command_of(result)}`",
        ]
        for row in result.tables.get("claims", pd.DataFrame()).to_dict("records")
    ]


def _whole(table: Table) -> str:
    text = as_text(table.frame)
    body = _markdown(list(text.columns), text.to_numpy().tolist())
    return f"\n{table.title}.\n\n{body}\n" + "".join(f"{note}\n" for note in table.notes)


def _counts(tables: Iterable[Table]) -> str:
    verdicts = Counter(v for table in tables for v in table.frame.get("verdict", []) if v)
    return ", ".join(f"{verdict} {count}" for verdict, count in sorted(verdicts.items()))


def _entries(text: str) -> dict[str, tuple[str, str]]:
    """An earlier record's overview line and section for each command."""
    head, *sections = re.split(r"\n(?=## )", text)
    lines = [line + "\n" for line in head.splitlines() if line.endswith("` |")]
    if len(lines) != len(sections):
        raise ResultError("the record to update is not one that this program wrote")
    return {
        section.split("\n")[2].split("; digest")[0]: (line, section)
        for line, section in zip(lines, sections, strict=True)
    }


def record(results: Sequence[Result], earlier: str = "") -> str:
    """A result replaces the earlier entry of its command, but for its quoted remarks."""
    entries = _entries(earlier)
    for result in results:
        if result.attrs["stand_in"]:
            raise ResultError(f"{result.path} was run on stand-ins, which replicate nothing")
        claims = _claims(result)
        tables = [table for table in result.study if table.name != "claims" and not table.detail]
        judged = [table for table in result.study if table.name == "claims"]
        command = f"`{command_of(result)}`"
        digest, commit = result.attrs["digest"][:12], result.attrs["commit"]
        section = f"## {_source(result)}: {result.name}\n\n"
        section += f"{command}; digest `{digest}`, commit `{commit}`.\n"
        section += "".join(re.findall(r"\n> .*\n", entries.get(command, ("", ""))[1]))
        if claims:
            section += "\n" + _markdown(
                ["Claim", "Published", "Ours", "Verdict", "Effect", "Command"], claims
            )
        if is_comparison(result):
            section += "\n" + "".join(
                f"- {line}\n" for line in conclusions(compare(pool([result])))
            )
            tables = tables[:1]
        entries[command] = (
            _line([_source(result), _counts(tables), _counts(judged), command]),
            section + "".join(map(_whole, tables)),
        )
    summary = _markdown(["Source", "Numbers", "Claims", "Command"], [])
    summary += "".join(line for line, _ in entries.values())
    return "\n".join([HEAD, summary, *(section for _, section in entries.values())])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", metavar="RESULT.h5", type=Path, nargs="+")
    parser.add_argument("-o", "--out", type=Path, required=True)
    parser.add_argument("--update", action="store_true", help="keep its other entries")
    arguments = parser.parse_args()
    try:
        if arguments.out.suffix != ".md":
            raise ResultError(f"{arguments.out}: the record's name must end in .md")
        earlier = arguments.out.read_text() if arguments.update else ""
        write_whole(arguments.out, record(load_all(arguments.results), earlier).encode())
    except (ResultError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
