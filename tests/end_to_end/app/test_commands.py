import io
import os
import pty
import re
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from harness import MNIST, ROOT, TABLE, Result


def test_without_data_everything_says_that_stand_ins_were_used(shell):
    done = shell(f"mpirun -n 2 dxrun {TABLE} --set seeds.count=40")
    for stream in (done.stdout, done.stderr):
        assert re.match("STAND-INS.*dxrun fetch mnist deepxplore-mnist", stream)
    (path,) = (shell.folder / "results").iterdir()
    assert re.fullmatch(r"mnist_table-[0-9a-f]{8}\.h5", path.name)
    result = Result(path)
    assert result.attrs["stand_in"] == 1
    table = result.tables["differences"]
    assert list(table.step) == [10, 10, 10, 1, 1, 1]
    assert list(table.published) == [1073, 1968, 827] * 2
    assert set(table.verdict) == {"not comparable"}
    for form in ["text", "csv", "markdown", "latex"]:
        assert "STAND-INS" in shell(f"dxrun show {path} --format {form}").stdout
    shell.env["DXRUN_CACHE"] = str(shell.folder / "empty")
    shell(f"dxrun replay {path}")
    assert "--strict refuses" in shell(f"dxrun {TABLE} --strict", status=2).stderr


def test_stand_in_models_learn_and_too_many_seeds_are_a_note(shell):
    printed = shell("dxrun train mnist").stdout
    accuracies = [float(value) for value in re.findall(r"lenet\d +([\d.]+)", printed)]
    assert len(accuracies) == 3
    assert min(accuracies) > 90
    assert "only 2000 seeds" in shell(f"dxrun check {TABLE} --set seeds.count=5000").stderr


def test_stand_ins_never_replace_weights_that_the_user_names(shell):
    command = f"dxrun check {TABLE} --set domain.models.0.weights=mine.h5"
    assert "would not be used" in shell(command, status=2).stderr
    shell.write("mine.h5", "")
    assert "would not be used" in shell(command, status=2).stderr


def test_a_mistyped_experiment_gets_a_suggestion(shell):
    assert "mnist_table" in shell("dxrun mnist_tabel", status=2).stderr


def test_stand_in_data_never_meets_the_authors_models_and_half_a_data_set_is_an_error(mnist):
    shell, data = mnist.shell, mnist.shell.folder / "data"
    (data / "deepxplore").mkdir(parents=True)
    (data / "deepxplore/MNIST").symlink_to(mnist.weights[0].parent)
    shell.env["DXRUN_DATA"] = str(data)
    assert list(shell.run(TABLE, "seeds.count=2").models.file) == ["", "", ""]
    shell.write("data/" + MNIST["splits"]["train"]["images"], "")
    assert "`dxrun fetch mnist` gets it" in shell(f"dxrun {TABLE}", status=2).stderr


def test_a_finished_run_is_printed_again_and_another_never_overwrites_it(toy):
    shell = toy.shell
    first = shell("dxrun toy.toml --out x.h5 --quiet")
    stored = (shell.folder / "x.h5").read_bytes()
    assert first.stderr == ""
    assert shell("mpirun -n 2 dxrun toy.toml --out x.h5").stdout == first.stdout
    assert shell("dxrun show x.h5").stdout == first.stdout
    assert (
        "holds another run" in shell("dxrun toy.toml --out x.h5 --set rng_seed=1", status=2).stderr
    )
    assert (shell.folder / "x.h5").read_bytes() == stored
    shell("dxrun export x.h5 toy", status=2)


def test_the_identity_covers_configuration_data_models_and_back_end(toy):
    def output(flags=""):
        return re.search(r"Output: (\S+)", toy.shell(f"dxrun check toy.toml {flags}").stdout)[1]

    seen = [output(), output("--set rng_seed=1"), output("--backend torch")]
    assert output("--set rng_seed=0") == seen[0]
    toy.weights[0].write_bytes(toy.weights[1].read_bytes())
    seen.append(output())
    images = toy.shell.folder / "toy/test-images"
    images.write_bytes(images.read_bytes()[:-1] + b"\xff")
    assert len({*seen, output()}) == 5
    assert not (toy.shell.folder / "results").exists()


def test_show_gives_exact_csv_and_escapes_names(toy):
    result = toy.shell.run("toy.toml", "vary={}", "arms=[{name='+a|b_c,\"d'}]")

    def show(flags):
        return toy.shell(f"dxrun show result.h5 {flags}").stdout

    table = pd.read_csv(io.StringIO(show("--format csv")), float_precision="round_trip")
    assert table.l1[0] == result.tables["differences"].l1[0]
    assert table.arm[0] == "'+a|b_c,\"d"
    assert "+a\\|b_c" in show("--format markdown")
    assert "b\\_c" in show("--format latex")
    assert len(show("--table findings --format csv").splitlines()) == len(result.findings) + 1
    assert '"trials"' in toy.shell("dxrun show result.h5 --table trails", status=2).stderr


def test_a_run_without_findings_or_measures_is_a_whole_result(toy):
    result = toy.shell.run(
        "toy.toml", "vary={}", "generator={name='none'}", "models=[1]", "measure=[]"
    )
    assert result.inputs.shape == (0, 12, 12, 3)
    assert list(result.coverage.columns) == [
        "covered",
        "criterion",
        "model",
        "non_finite",
        "suite",
        "total",
        "trial",
        "unscored",
    ]
    replayed = toy.shell("dxrun replay result.h5")
    assert (replayed.stdout, replayed.stderr) == ("0 of 0 confirmed findings replay\n", "")
    assert "0 findings" in toy.shell("dxrun export result.h5 out").stdout
    assert "criterion" in toy.shell("dxrun show result.h5 --table coverage").stdout


def test_settings_that_can_have_no_effect_get_a_note(toy):
    def notes(setting):
        return toy.shell(f'dxrun check toy.toml --set "{setting}"').stderr

    assert "no effect" not in notes("rng_seed=0")
    assert "[profile] has no effect" in notes("profile.count=20")
    some = "--set profile.count=20 --set \"vary={guide=[{name='nc'}, {name='nbc'}]}\""
    assert "[profile]" not in toy.shell(f"dxrun check toy.toml {some}").stderr
    assert "lambda2 has no effect" in notes("guide={name='none'}")
    assert "constraint has no effect" in notes("generator={name='none'}")


@pytest.mark.parametrize(
    ("generator", "idle"),
    [
        ("name='deepxplore', lambda2=0, guide_scale='own', lambda1=2", ["guide_scale"]),
        (
            "name='dlfuzz', lambda=2, neurons=3, strategies=['rarely'], min_gain=0.5,"
            "max_distance=0.5, max_entries=5, weight=2",
            ["lambda", "max_distance", "max_entries", "min_gain", "neurons", "strategies"],
        ),
        ("name='tensorfuzz', keep_rate=0.5", []),
    ],
)
def test_the_options_that_need_a_guide_get_a_note_without_one(toy, generator, idle):
    def noted(guide):
        sets = f"""--set "guide={{name='{guide}'}}" --set "generator={{{generator}}}" """
        said = toy.shell(f"dxrun check toy.toml --set vary={{}} {sets}").stderr
        return re.findall(r"generator\.(\w+) has no effect without a guide\.", said)

    assert noted("none") == idle
    assert noted("nc") == []


def test_long_tables_come_through_mpirun_whole(toy):
    toy.shell.run("toy.toml", f"vary={{rng_seed={list(range(200))}}}", "seeds.count=1")
    toy.shell.write("long.toml", Result(toy.shell.folder / "result.h5").experiment)
    expected = toy.shell("dxrun show result.h5").stdout
    assert len(expected) > 3 * 4096
    for _ in range(5):
        assert toy.shell("mpirun -n 2 dxrun long.toml").stdout == expected


def test_hdf5_1_10_reads_a_result(toy):
    if not Path("/usr/bin/h5dump").exists():
        (pytest.fail if "DXRUN_FORBID_SKIPS" in os.environ else pytest.skip)("needs hdf5-tools")
    result = toy.shell.run("toy.toml", "seeds.count=5")
    assert result.digest in toy.shell("/usr/bin/h5dump result.h5").stdout


@pytest.mark.parametrize("version", [1, 2])
def test_a_result_of_each_format_still_opens(shell, version):
    stored = ROOT / f"tests/store/format-{version}.h5"
    result = Result(stored)
    assert result.attrs["format_version"] == version
    shell(f"dxreport {stored} -o page.html")
    assert "found" in shell(f"dxrun show {stored}").stdout
    confirmed = result.findings.confirmed.sum()
    assert confirmed > 0
    assert f"{confirmed} of {confirmed}" in shell(f"dxrun replay {stored}").stdout
    assert f"{len(result.findings)} findings" in shell(f"dxrun export {stored} out").stdout


@pytest.mark.parametrize("launcher", [[], ["mpirun", "-n", "2"]])
def test_progress_is_a_bar_on_a_terminal_and_lines_in_a_log(toy, launcher):
    command = [*launcher, "dxrun", "toy.toml", "--force"]
    screen, terminal = pty.openpty()
    env = toy.shell.env | {"TERM": "xterm"}
    subprocess.run(
        command,
        cwd=toy.shell.folder,
        env=env,
        stderr=terminal,
        stdout=subprocess.DEVNULL,
        check=True,
    )
    assert re.search(r"\[#+\] 480/480 seeds.*steps/s", os.read(screen, 1 << 16).decode())
    os.close(terminal)
    os.close(screen)
    toy.shell.env = env
    log = toy.shell(" ".join(command)).stderr
    assert "searching: 480/480 seeds" in log
    assert "\x1b" not in log


def test_check_cuts_an_endless_search_short_and_says_so(toy):
    assert "cut short" not in toy.shell("dxrun check toy.toml").stdout
    endless = "--set generator.max_steps=1000000000 --set oracle.margin=1e9 --set seeds.count=2"
    assert "cut short" in toy.shell(f"dxrun check toy.toml {endless}", timeout=60).stdout


def test_the_reference_names_every_plug_in_and_option(shell):
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    names = re.findall(r"^(?:\w+ (\w+): |  (\w+) )", shell("dxrun list").stdout, re.MULTILINE)
    assert len(names) > 20
    assert [a or b for a, b in names if f"`{a or b}`" not in manual] == []


@pytest.mark.parametrize(
    ("page", "heading"),
    [
        ("criteria", "# Coverage criteria"),
        ("experiments", "## Domains"),
        ("generators", "# Generators"),
        ("generators", "## Fuzzing images"),
        ("oracles", "# Constraints, oracles and validity"),
        ("studies", "# Studies"),
    ],
)
def test_the_example_that_opens_a_topic_is_complete(request, shell, page, heading):
    if heading == "## Domains":  # it names MNIST's files, and so has no stand-ins
        shell = request.getfixturevalue("mnist").shell
    section = (ROOT / f"docs/{page}.md").read_text().split(f"{heading}\n")[1]
    example = re.search(r"```toml\n(.*?)```", section, re.S)[1]
    result = shell.run(shell.write("e.toml", example), "seeds.count=4")
    assert set(result.trials.seeds) == {4}
