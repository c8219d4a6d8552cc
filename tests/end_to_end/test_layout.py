"""The folders of src/ keep to the design in docs/architecture.md."""

import re
from collections import Counter

import pytest
from harness import ROOT

SOURCES = sorted(
    path for path in (ROOT / "src").rglob("*") if path.suffix in {".cpp", ".hpp", ".def"}
)
# A folder may also include whatever these may. A file stands for itself alone.
MAY_INCLUDE = {
    "base": [],
    "config": ["base"],
    "input": ["base"],
    "data": ["config", "input"],
    "model": ["data"],
    "backend": ["model"],
    "coverage": ["config"],
    "search": ["backend", "coverage"],
    "store": ["search"],
    "parallel": ["base", "store/journal.hpp"],
    "engine": ["parallel", "store"],
    "experiment": ["engine"],
    "study": ["experiment"],
    "app": ["study"],
}
ONLY_IN = {
    "mpi.h": ("parallel/communicator",),
    "highfive/": ("store/", "model/keras"),
    "oneapi/": ("backend/onednn/library",),
    "ATen/": ("backend/torch/",),
    "torch/": ("backend/torch/",),
}


def reach(name):
    return {name}.union(*map(reach, MAY_INCLUDE.get(name, [])))


def includes(pattern):
    return [
        (str(path.relative_to(ROOT / "src")), header)
        for path in SOURCES
        for header in re.findall(rf"^#include {pattern}", path.read_text(), re.MULTILINE)
    ]


def test_each_folder_includes_only_those_below_it():
    own = includes('"(.*)"')
    assert {file.split("/")[0] for file, _ in own} == set(MAY_INCLUDE)
    upward = [
        (file, header)
        for file, header in own
        if not {header, header.split("/")[0]} & reach(file.split("/")[0])
    ]
    assert upward == []


@pytest.mark.parametrize("library", ONLY_IN)
def test_a_large_library_stays_behind_its_own_files(library):
    users = [file for file, header in includes("<(.*)>") if header.startswith(library)]
    assert users
    assert [file for file in users if not file.startswith(ONLY_IN[library])] == []


def test_no_folder_has_grown_past_thirty_files():
    sizes = Counter(str(path.parent.relative_to(ROOT)) for path in SOURCES)
    assert {folder: size for folder, size in sizes.items() if size > 30} == {}
