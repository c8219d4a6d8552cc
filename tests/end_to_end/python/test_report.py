import base64
import dataclasses
import io
from html.parser import HTMLParser

import dxreport
import numpy as np
import pandas as pd
import pytest
from dxreport.answer import answer
from dxreport.breaking import searches, share_broken
from dxreport.curves import progress
from dxreport.gallery import choose
from dxreport.page import render
from dxreport.record import record
from harness import ROOT, TABLE, Result, errors
from PIL import Image


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text.append(data)

    def pictures(self, alt):
        sources = [a["src"] for tag, a in self.tags if tag == "img" and a["alt"].startswith(alt)]
        return [base64.b64decode(source.split(",")[1]) for source in sources]


PLAIN_ORDERS = ["seeds.count=200", "study={name='prioritisation'}"]


def test_load_gives_the_files_tables(toy):
    stored = toy.shell.run("toy.toml")
    result = dxreport.load(stored.path)
    for name in ["models", "trials", "findings", "coverage", "curve"]:
        pd.testing.assert_frame_equal(getattr(result, name), getattr(stored, name), check_like=True)
    assert list(result.tables["differences"].found) == list(stored.tables["differences"].found)
    rows = [40, 3, 3, 17]
    assert np.array_equal(result.inputs(rows), stored.inputs[rows])
    assert np.array_equal(result.seeds(rows), toy.images[stored.findings.seed[rows]])


def test_the_page_stands_alone_and_shows_the_stored_images(toy):
    stored = toy.shell.run("toy.toml")
    assert toy.shell("dxreport result.h5 --figures plots").stdout == "result.html\n"
    page = Page(toy.shell.folder / "result.html")
    links = [v for _, attrs in page.tags for k, v in attrs.items() if k in ("src", "href")]
    assert all(link.startswith(("data:", "#")) for link in links)
    assert stored.digest in page.text
    rows = choose(dxreport.load(stored.path))
    assert set(stored.trials.arm[stored.findings.trial[rows]]) == set(stored.trials.arm)
    for alt, images in [
        ("finding", stored.inputs[rows]),
        ("seed", toy.images[stored.findings.seed[rows]]),
    ]:
        shown = [Image.open(io.BytesIO(png)).convert("RGB") for png in page.pictures(alt)]
        assert np.array_equal(np.stack(shown), images)
    saved = {path.suffix: path.read_bytes() for path in (toy.shell.folder / "plots").iterdir()}
    assert saved[".pdf"].startswith(b"%PDF")
    assert b"<svg" in saved[".svg"]


def test_a_result_refuses_the_inputs_of_the_run_that_replaced_it(toy):
    first = dxreport.load(toy.shell.run("toy.toml").path)
    toy.shell.run("toy.toml", "rng_seed=1")
    with pytest.raises(dxreport.ResultError, match="another run"):
        first.inputs([0])
    with pytest.raises(dxreport.ResultError, match="another run"):
        first.report(toy.shell.folder / "page.html")


def test_the_report_opens_with_how_many_inputs_broke_and_within_what_change(toy):
    settings = ["vary={}", "repetitions=1", "models=[0]", "generator={name='auto'}"]
    stored = toy.shell.run("toy.toml", *settings, "constraint={name='linf', epsilon=0.1}")
    toy.shell("dxreport result.h5")
    page = Page(toy.shell.folder / "result.html")
    first = next(text for text in page.text if text.endswith("."))
    assert first.startswith(f"{stored.trials.confirmed[0]} of 80 inputs broke")
    assert first.endswith("within 25 grey levels in each pixel: a changes its answer.")
    assert page.pictures("Plot of broken_by_radius")

    (search,) = searches(dxreport.load(stored.path))
    curve = share_broken(search, search.reach)
    levels = (255 * stored.findings.linf).round()
    assert list(curve["mean"]) == pytest.approx([100 * (levels <= x).sum() / 80 for x in curve.x])


def test_text_from_users_stays_text(toy):
    name = "_<script>alert(1)</script> $\\broken{$"
    settings = [f"arms=[{{name='{name}'}}, {{name='b', rng_seed=1}}]", "vary={}"]
    toy.shell.run("toy.toml", *settings, "domain.models.0.name='<img src=x>'")
    toy.shell("dxreport result.h5 -o page.html")
    page = Page(toy.shell.folder / "page.html")
    assert name in page.text
    assert not [tag for tag, attrs in page.tags if tag == "script" or attrs.get("src") == "x"]
    assert b"<script" not in page.pictures("Plot")[0]


def test_a_trial_that_has_ended_holds_its_value_in_the_band(toy):
    result = dxreport.load(toy.shell.run("toy.toml", "vary={}").path)
    curve = pd.DataFrame({"trial": [0, 1, 1, 1], "seeds": [2, 1, 2, 3], "found": [2, 1, 1, 4]})
    band = progress(dataclasses.replace(result, curve=curve), "found")
    assert band[["seeds", "low", "mean", "high"]].to_numpy().tolist() == [
        [1, 0, 0.5, 1],
        [2, 1, 1.5, 2],
        [3, 2, 3, 4],
    ]


def test_bad_files_are_named_and_nothing_is_overwritten(toy):
    shell = toy.shell
    stored = shell.run("toy.toml", "seeds.count=4").path.read_bytes()
    (shell.folder / "cut.h5").write_bytes(stored[:5000])
    lines = errors(shell("dxreport result.h5 cut.h5 toy/a.h5 absent.h5", status=2))
    assert [line.split()[1].rstrip(":") for line in lines] == ["cut.h5", "toy/a.h5", "absent.h5"]
    shell("dxreport result.h5 -o result.h5 --force", status=2)
    shell("dxreport result.h5 -o toy.toml", status=2)
    shell("dxreport result.h5 -o toy.toml/x.html", status=2)
    assert (shell.folder / "result.h5").read_bytes() == stored
    assert shell("dxreport result.h5").stdout == shell("dxreport result.h5").stdout


def test_a_result_of_format_1_still_makes_a_report(shell):
    path = ROOT / "tests/store/format-1.h5"
    shell(f"dxreport {path} -o page.html --tables tables")
    page, stored = Page(shell.folder / "page.html"), Result(path)
    assert stored.digest in page.text
    first_row = page.text.index("released")
    assert {"19.73", "44.44", "29"} <= set(page.text[first_row : first_row + 12])
    shown = [Image.open(io.BytesIO(png)).convert("RGB") for png in page.pictures("finding")]
    assert np.array_equal(np.stack(shown), stored.inputs[choose(dxreport.load(path))])
    (saved,) = shell.folder.glob("tables/*differences.csv")
    assert saved.read_text() == shell(f"dxrun show {path} --format csv").stdout


def test_both_commands_write_a_table_alike(toy):
    arms = "arms=[{name='=1+1'}, {name='-1 -2', rng_seed=1}, {name='[a]_%', rng_seed=2}]"
    toy.shell.run("toy.toml", arms, "vary={}")
    toy.shell("dxreport result.h5 --tables tables")

    def both(form, suffix):
        (saved,) = toy.shell.folder.glob(f"tables/*differences.{suffix}")
        shown = toy.shell(f"dxrun show result.h5 --table differences --format {form}").stdout
        return saved.read_text().splitlines(), shown.splitlines()

    saved, shown = both("csv", "csv")
    assert saved == shown
    assert [line.split(",")[0] for line in saved[1:]] == ["'=1+1", " -1 -2", "[a]_%"]
    saved, shown = both("latex", "tex")
    rows = saved.index(r"\midrule")  # the report words its headings itself
    assert saved[rows : rows + 4] == shown[rows : rows + 4]
    assert saved[rows + 3].startswith(r"{[}a]\_\% & sound & 0.1 & 0 & 80 & ")


def test_a_report_says_that_it_needs_the_program(toy, monkeypatch, tmp_path):
    result = dxreport.load(toy.shell.run("toy.toml", "seeds.count=4").path)
    for variable in ["PATH", "HOME"]:
        monkeypatch.setenv(variable, str(tmp_path / "nothing"))
    with pytest.raises(dxreport.ResultError, match="need the program dxrun"):
        result.report(tmp_path / "page.html")


def test_the_answer_and_the_latex_set_the_published_values_beside_ours(mnist):
    result = dxreport.load(mnist.shell.run(TABLE, "seeds.count=5").path)
    assert answer(result)[0] == "Against the published values of found (not comparable: 6)."
    latex = mnist.shell("dxrun show result.h5 --format latex").stdout
    assert "& found & published & verdict" in latex


def test_the_record_has_a_line_for_each_claim_and_number(mnist):
    file = "mnist_overlap"
    result = dxreport.load(mnist.shell.run(file, "repetitions=3", "guide.threshold=0.25").path)
    lines = record([result]).splitlines()
    command = f"`dxrun experiments/{file}.toml --set repetitions=3 --set guide.threshold=0.25`"
    (claim,) = (line.split(" | ") for line in lines if "share more neurons" in line)
    assert (claim[1], claim[3]) == ("28.3", "holds")
    assert any(line.startswith(f"{command}; digest") for line in lines)
    for row in result.tables["overlap"].itertuples():
        ours, published = f"| {row.ours:.4g} (", f"| {row.published} | {row.verdict} |"
        assert sum(ours in line and line.endswith(published) for line in lines) == 1


def test_the_record_has_a_page_for_each_paper_and_our_figures_where_none_is_comparable(mnist):
    mnist.shell.run(TABLE, "seeds.count=5", flags="--time-limit 1h", out="a.h5")
    mnist.shell.run("mnist_prioritisation", "measure=[]", *PLAIN_ORDERS, out="b.h5")
    mnist.shell("python -m dxreport.record a.h5 b.h5 -o pages")
    pages = {path.name: path.read_text() for path in (mnist.shell.folder / "pages").iterdir()}
    assert set(pages) == {"deepxplore.md", "prioritisation.md"}
    lines = pages["deepxplore.md"].splitlines()
    assert sum(line.endswith("| not comparable |") for line in lines) == 6
    assert "Not comparable where seeds.count is 5." in lines
    assert "mnist_table.toml --set seeds.count=5`" in pages["deepxplore.md"]


def test_the_record_gives_a_note_that_every_table_carries_once(mnist):
    result = dxreport.load(
        mnist.shell.run("mnist_prioritisation", 'measure=[{name="ss"}]', *PLAIN_ORDERS).path
    )
    note = "lenet1 has no items under ss, which neither guides nor measures it."
    assert sum(note in table.notes for table in result.study if not table.detail) > 1
    assert record([result]).count(note) == 1


def test_a_folded_table_warns_of_stand_ins_too(shell):
    result = dxreport.load(shell.run(TABLE, "seeds.count=2").path)
    folded = dataclasses.replace(result.study[0], name="folded", detail=True)
    page = render([(dataclasses.replace(result, study=[*result.study, folded]), [])])
    assert "stand-in" in page.split("(folded)</summary>")[1].split("</details>")[0]


def test_the_record_refuses_stand_ins(shell):
    result = dxreport.load(shell.run(TABLE, "seeds.count=2").path)
    with pytest.raises(dxreport.ResultError, match="stand-ins"):
        record([result])
