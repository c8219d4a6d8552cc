"""Checks that each source compiles alone, as it must once its unity batch changes.

Run it after `. scripts/activate` and `make configure`. ccache remembers the files that passed.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build/release"


def commands() -> Iterator[list[str]]:
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        batch = Path(entry["file"])
        if batch.parent.name != "Unity":
            continue
        words = shlex.split(entry["command"])
        compiler = words[: words.index("-o")]
        # The build itself shows that the first of a batch needs no other.
        for source in re.findall(r'^#include "(.*)"', batch.read_text(), re.MULTILINE)[1:]:
            yield ["ccache", *compiler, "-w", "-fsyntax-only", str(ROOT / source)]


def main() -> int:
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        statuses = list(pool.map(lambda words: subprocess.call(words, cwd=BUILD), commands()))
    if not statuses:
        print(f"{BUILD} has no unity batches", file=sys.stderr)
    return 0 if set(statuses) == {0} else 1


if __name__ == "__main__":
    sys.exit(main())
