"""Each plug-in gets its own modules, and they are part of the run."""

import sys

import pytest

ONE_ARM = ["vary={}", "repetitions=1", "seeds.count=5"]
CRITERION = """\
import numpy as np
{above}
class Own:
    layered, items = False, 9
    def __init__(self, subject): pass
    def observe(self, batch):
        {inside}
        return np.tile(np.arange(9) < limits.COUNT, (len(batch.neurons), 1))
"""
IMPORT = "from tools import limits"
AT_ONCE = CRITERION.format(above=IMPORT, inside="")
WHEN_CALLED = CRITERION.format(above="", inside=IMPORT)
BY_PATH = CRITERION.format(
    above="import sys; sys.path.append(__file__.replace('own.py', 'more'))", inside=IMPORT
)
SAVE = """\
import sys
sys.path.insert(0, {folder!r})
from dxrun.pickling import dumps
import own, tools.limits
open({folder!r} + "/own.pkl", "wb").write(dumps(own.Own))
"""
FINDER = """\
import importlib.util, sys
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == "tools":
            return importlib.util.spec_from_file_location(name, {file!r})
sys.meta_path.append(Finder)
"""


def measured(toy, *files):
    tables = ", ".join(f"{{name='python', file='{one}', label='{one[0]}'}}" for one in files)
    result = toy.shell.run("toy.toml", *ONE_ARM, f"measure=[{tables}]")
    covered = result.coverage.groupby("criterion").covered.max()
    return [covered[one[0]] for one in files], result.attrs["identity"]


@pytest.mark.parametrize(
    ("sources", "below", "file"),
    [
        ([AT_ONCE, AT_ONCE], "", "own.py"),
        ([AT_ONCE, WHEN_CALLED], "", "own.py"),
        ([BY_PATH, BY_PATH], "more/", "own.py"),
        ([WHEN_CALLED, WHEN_CALLED], "", "own.pkl"),
    ],
    ids=["one source", "two sources", "a folder that it adds", "pickles"],
)
def test_two_plug_ins_keep_their_own_modules_of_one_name(toy, sources, below, file):
    toy.shell.env["DXRUN_PYTHON"] = sys.executable
    for folder, source, count in zip("ab", sources, (2, 5), strict=True):
        toy.shell.write(f"{folder}/own.py", source)
        toy.shell.write(f"{folder}/{below}tools/limits.py", f"COUNT = {count}")
        if file == "own.pkl":
            toy.shell.write("save.py", SAVE.format(folder=str(toy.shell.folder / folder)))
            toy.shell(f"{sys.executable} save.py")
    assert measured(toy, f"a/{file}", f"b/{file}")[0] == [2, 5]


def test_an_own_module_and_an_installed_one_may_have_one_name(toy):
    toy.shell.write("a/own.py", CRITERION.format(above="", inside="import wave as limits"))
    toy.shell.write("a/wave.py", "COUNT = 2")
    inside = "import wave; limits.COUNT = wave.WAVE_FORMAT_PCM"
    toy.shell.write("b/own.py", CRITERION.format(above="class limits: pass", inside=inside))
    assert measured(toy, "b/own.py", "a/own.py")[0] == [1, 2]


def test_a_package_that_a_finder_hook_provides_is_in_the_identity(toy):
    package = toy.shell.write("checkout/source/__init__.py", "")
    hook = toy.shell.write("site/sitecustomize.py", FINDER.format(file=str(package)))
    toy.shell.env |= {"DXRUN_PYTHON": sys.executable, "PYTHONPATH": str(hook.parent)}
    toy.shell.write("own.py", AT_ONCE)
    runs = []
    for count in ("2", "2 + 3"):
        toy.shell.write("checkout/source/limits.py", f"COUNT = {count}")
        runs.append(measured(toy, "own.py"))
    assert [counts for counts, _ in runs] == [[2], [5]]
    assert runs[0][1] != runs[1][1]


def test_of_files_of_source_only_a_validity_score_needs_cloudpickle(toy):
    hook = toy.shell.write("site/sitecustomize.py", "import sys; sys.modules['cloudpickle'] = None")
    toy.shell.env |= {"DXRUN_PYTHON": sys.executable, "PYTHONPATH": str(hook.parent)}
    toy.shell.write("own.py", CRITERION.format(above="class limits: COUNT = 2", inside=""))
    assert measured(toy, "own.py")[0] == [2]
    toy.shell.write("odd.py", "class Odd:\n def __init__(s, train): pass\n def strangeness(): pass")
    validity = "validity={name='python', file='odd.py'}"
    assert (
        "cloudpickle"
        in toy.shell(f'dxrun toy.toml --set "{validity}" --set profile.split=test', status=1).stderr
    )
