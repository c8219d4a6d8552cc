"""Writes the replication record's tables: python -m dxreport.record RESULT.h5... -o FOLDER

A folder gets one page for each paper, and the figures of the summary.
A name that ends in .md gets all results on one page.
"""

import argparse
import re
import shlex
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pandas as pd

from dxreport.cells import as_text, cell
from dxreport.cli import load_all, write_whole
from dxreport.comparison import compare
from dxreport.conclusions import conclusions
from dxreport.curves import series_names
from dxreport.gallery import example
from dxreport.pooling import is_comparison, pool
from dxreport.record_figures import figure_of
from dxreport.result import Result, ResultError, Table

HEAD = """\
# {title}

`scripts/replicate` writes this page from the result files, but for the quoted remarks. The
[summary](README.md) says what it shows, and [Replication](../docs/replication.md) gives the rules
behind the verdicts. Our values are means, with the range over the repetitions for a number and
the 95% interval for a claim's effect.
"""
# A result's page is that of its file in configs/published, or else of its study or its name.
PAGES = {
    "deepxplore": "DeepXplore (Pei, Cao, Yang and Jana, SOSP 2017)",
    "deepgauge": "DeepGauge (Ma et al., ASE 2018)",
    "dlfuzz": "DLFuzz (Guo et al., ESEC/FSE 2018)",
    "surprise": "Surprise Adequacy (Kim, Feldt and Yoo, ICSE 2019)",
    "tensorfuzz": "TensorFuzz (Odena et al., ICML 2019)",
    "deephunter": "DeepHunter (Xie et al., ISSTA 2019)",
    "deeptest": "DeepTest (Tian, Pei, Jana and Ray, ICSE 2018)",
    "adapt": "ADAPT (Lee, Cha, Lee and Oh, ISSTA 2020)",
    "maxplore": "MaXplore (Lee, a project report)",
    "cs453": "The CS453 course report (Kim, Cho and Kwon, 2021)",
    "prioritisation": "DeepGini (Feng et al., ISSTA 2020; Weiss and Tonella, ISSTA 2022)",
    "adequacy": "Fault clusters (Aghababaeyan et al., TSE 2023)",
    "guidance": "Studies that question coverage (Li et al., 2019; Harel-Canada et al., 2020)",
    "selection": "Choosing what to retrain on (Weiss and Tonella, ISSTA 2022)",
    "transfer": "Retraining on findings (Yan et al., ESEC/FSE 2020; Yang et al., 2022)",
    "checklist": "CheckList (Ribeiro, Wu, Guestrin and Singh, ACL 2020)",
    "own": "Our own experiments",
}
NOT_COMPARABLE = "not comparable"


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
    with_value = ("--out", "--time-limit", "--stop-file")
    kept = ["dxrun"]
    for word in words:
        if word in with_value:
            next(words)
        elif word.partition("=")[0] not in (*with_value, "--force", "--quiet", "--strict"):
            kept.append(word)
    if kept[1:2] == [result.name]:  # a shipped experiment, by its short name
        kept[1] = f"experiments/{result.name}.toml"
    return shlex.join(kept)


def page_of(result: Result) -> str:
    study = result.settings["study"]
    names = [study.get("published", "").split(".")[0], study["name"], result.name.split("_")[-1]]
    return next((name for name in names if name in PAGES), "own")


def _source(result: Result) -> str:
    notes = [note for table in result.study for note in table.notes]
    named = (re.match(r"Published: (.*?) of ", note) for note in notes)
    return next((match[1] for match in named if match), "Our design")


def _claims(result: Result) -> list[list[str]]:
    return [
        [
            f"{row['claim']} ({row['subject']})" if row["subject"] else row["claim"],
            cell(float(row["published"])),
            cell(row["ours"])
            + (f" ({cell(row['low'])} to {cell(row['high'])})" if pd.notna(row["low"]) else ""),
            row["verdict"],
            f"{row['effect']}; needs over {cell(row['needs'])}",
        ]
        for row in result.tables.get("claims", pd.DataFrame()).to_dict("records")
        if row["verdict"] != NOT_COMPARABLE
    ]


def _whole(tables: Iterable[Table], keep_all: bool) -> Iterator[str]:
    """A note that several tables carry stands under the first."""
    said: set[str] = set()
    for table in tables:
        frame = table.frame
        if "verdict" in frame and not keep_all:
            frame = frame[frame.verdict != NOT_COMPARABLE]
        text = as_text(frame)
        if text.empty:
            continue
        sentence = table.title if table.title.endswith("?") else f"{table.title}."
        yield f"\n{sentence}\n\n" + _markdown(list(text.columns), text.to_numpy().tolist())
        if notes := [note for note in table.notes if note not in said]:
            yield "\n" + "".join(f"{note}\n" for note in notes)
        said.update(table.notes)


def _changed_features(result: Result) -> str:
    """As DeepXplore's Tables 3 and 4, with each arm's first finding from a seed of each class."""
    if result.input_kind != "table" or "differences" not in result.tables:
        return ""
    found = result.findings.query("confirmed == 1 and step > 0")
    found = found.assign(
        arm=series_names(result)[found.trial].to_numpy(),
        label=result.seed_values(list(found.index)),
    ).drop_duplicates(["arm", "label"])
    rows = [
        [
            one.arm,
            one.label,
            ", ".join(answer for _, answer, _ in one.answers),
            one.l1,
            "; ".join(f"{name} from {old} to {new}" for name, old, new in one.changes),
        ]
        for one in (example(result, row, found.arm[row]) for row in found.index)
    ]
    title = "The features that changed most, in each arm's first finding from each class."
    header = ["arm", "label", "answers", "l1", "changes"]
    return f"\n{title}\n\n{_markdown(header, rows)}" if rows else ""


def _counts(tables: Iterable[Table]) -> str:
    verdicts = Counter(v for table in tables for v in table.frame.get("verdict", []) if v)
    return ", ".join(f"{verdict} {count}" for verdict, count in sorted(verdicts.items()))


def _what_is_missing(result: Result) -> str:
    count = sum(
        list(table.frame.get("verdict", [])).count(NOT_COMPARABLE) for table in result.study
    )
    notes = (note for table in result.study for note in table.notes)
    reason = next(
        (note for note in notes if note.startswith("Not comparable")),
        "They are times on other hardware, or need the paper's own models, features or inputs.",
    )
    return f"\n{count} rows are left out. {reason}\n" if count else ""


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


def record(results: Sequence[Result], earlier: str = "", title: str = "Replication record") -> str:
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
        counts = [_counts(tables), _counts(judged)]
        verdicts = {v for table in tables for v in table.frame.get("verdict", []) if v}
        # Where nothing can be compared, as on other models, our own figures are the result.
        keep_all = verdicts == {NOT_COMPARABLE}
        section += "" if keep_all else _what_is_missing(result)
        if claims:
            section += "\n" + _markdown(["Claim", "Published", "Ours", "Verdict", "Effect"], claims)
        if is_comparison(result):
            section += "\n" + "".join(
                f"- {line}\n" for line in conclusions(compare(pool([result])))
            )
            tables = tables[:1]
        entries[command] = (
            _line([_source(result), *counts, command]),
            section + "".join(_whole(tables, keep_all)) + _changed_features(result),
        )
    summary = _markdown(["Source", "Numbers", "Claims", "Command"], [])
    summary += "".join(line for line, _ in entries.values())
    return "\n".join(
        [HEAD.format(title=title), summary, *(section for _, section in entries.values())]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", metavar="RESULT.h5", type=Path, nargs="+")
    parser.add_argument("-o", "--out", type=Path, required=True)
    parser.add_argument("--update", action="store_true", help="keep its other entries")
    arguments = parser.parse_args()
    try:
        results = load_all(arguments.results)
        pages = {arguments.out: ("Replication record", results)}
        if arguments.out.suffix != ".md":
            pages = {
                arguments.out / f"{name}.md": (title, own)
                for name, title in PAGES.items()
                if (own := [result for result in results if page_of(result) == name])
            }
        for path, (title, own) in pages.items():
            earlier = path.read_text() if arguments.update and path.exists() else ""
            write_whole(path, record(own, earlier, title).encode())
            for result in own if arguments.out.suffix != ".md" else []:
                if figure := figure_of(result, command_of(result)):
                    write_whole(arguments.out / f"{result.name}.png", figure)
    except (ResultError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
