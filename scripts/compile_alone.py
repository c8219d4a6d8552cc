"""Checks that each source compiles alone, as it must once its unity batch changes.

Run it after `. scripts/activate` and `make configure`, with the Python of the test environment,
whose clang it uses. Arguments limit it to those sources. It remembers the files that passed.

Most of the time would go into the same few project headers. So these are precompiled, and a source
starts from the largest that it includes anyway, which shows it no name that it would lack.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build/release"
CACHE = BUILD / "compile_alone"
COMMON_HEADERS = [
    ROOT / "src" / name
    for name in [
        "base/error.hpp",
        "base/table.hpp",
        "coverage/criterion.hpp",
        "engine/active_trial.hpp",
        "experiment/domain/domain.hpp",
        "experiment/study.hpp",
        "input/input_space.hpp",
        "model/graph.hpp",
        "search/outputs/comparison.hpp",
        "search/search.hpp",
    ]
]


def quoted_includes(file: Path) -> list[str]:
    return re.findall(r'^#include "(.*)"', file.read_text(), re.MULTILINE)


@functools.cache
def with_includes(file: Path) -> frozenset[Path]:
    """The file, and the project's headers that it includes directly or through others."""
    folders = [file.parent, ROOT / "src", ROOT / "tests"]
    places = [(folder / name).resolve() for name in quoted_includes(file) for folder in folders]
    return frozenset([file]).union(*map(with_includes, filter(Path.exists, places)))


@functools.cache
def clang() -> list[str]:
    """It is pointed at the headers of the compiler that builds the project."""
    libgcc, sysroot = (
        subprocess.check_output(["g++", option], text=True).strip()
        for option in ["-print-libgcc-file-name", "-print-sysroot"]
    )
    return [
        str(Path(sys.executable).with_name("clang++")),
        "--no-default-config",
        f"--gcc-install-dir={Path(libgcc).parent}",
        f"--sysroot={sysroot}",
        f"-isystem{os.environ['DXRUN_ENV']}/include",
        f"-I{ROOT / 'src'}",
        "-std=c++20",
        "-w",
    ]


def precompiled(header: Path) -> str:
    return str(CACHE / f"{header.parent.name}_{header.stem}.pch")


def precompile(header: Path) -> bool:
    # `#pragma once` is meant for included files, so the header is not the main file.
    wrapper = Path(precompiled(header)).with_suffix(".hpp")
    wrapper.write_text(f'#include "{header}"\n')
    options = ["-fpch-instantiate-templates", "-o", precompiled(header)]
    return subprocess.call([*clang(), *options, "-xc++-header", wrapper]) == 0


@dataclass
class Source:
    path: Path
    options: list[str]

    @property
    def common_header(self) -> Path | None:
        # A source's own header comes first in it, and so must compile without its other includes.
        own = self.path.with_suffix(".hpp")
        included = with_includes(own if own in with_includes(self.path) else self.path)
        usable = included.intersection(COMMON_HEADERS)
        return max(sorted(usable), key=lambda header: len(with_includes(header)), default=None)

    @functools.cached_property
    def proof(self) -> Path:
        """The file whose presence says that this very text has compiled."""
        texts = [(file, file.read_text()) for file in sorted(with_includes(self.path))]
        return CACHE / hashlib.sha256(repr([clang(), self.options, texts]).encode()).hexdigest()

    def compiles(self) -> bool:
        start = ["-include-pch", precompiled(self.common_header)] if self.common_header else []
        if subprocess.call([*clang(), *self.options, *start, "-fsyntax-only", self.path]) != 0:
            return False
        self.proof.touch()
        return True


def batched_sources() -> Iterator[Source]:
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        batch = Path(entry["file"])
        if batch.parent.name != "Unity":
            continue
        words = shlex.split(entry["command"].replace(" -isystem ", " -isystem"))
        # The other options differ between targets, which could then share no precompiled header.
        options = [word for word in words if word.startswith(("-D", "-I", "-isystem"))]
        # The build itself shows that the first of a batch needs no other.
        for name in quoted_includes(batch)[1:]:
            yield Source((ROOT / name).resolve(), options)


def main() -> int:
    sources = list(batched_sources())
    if not sources:
        print(f"{BUILD} has no unity batches", file=sys.stderr)
        return 1
    if chosen := {Path(name).resolve(strict=True) for name in sys.argv[1:]}:
        sources = [source for source in sources if source.path in chosen]
    CACHE.mkdir(exist_ok=True)
    sources = [source for source in sources if not source.proof.exists()]
    headers = {source.common_header for source in sources if source.common_header}
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        ready = all(list(pool.map(precompile, headers)))
        passed = ready and all(list(pool.map(Source.compiles, sources)))
    for header in CACHE.glob("*.pch"):
        header.unlink()
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
