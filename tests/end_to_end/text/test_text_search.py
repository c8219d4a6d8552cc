"""Searches of texts keep to their edits, and what they find holds."""

import os
import signal
import time
from html.parser import HTMLParser

import dxreport
import pandas as pd
import pytest
import texts
from harness import Result, errors

SYNSETS = "pos,words\na,great superb\na,great large\na,awful dreadful\na,boring tedious\n"
GUIDED = ['generator={name="dlfuzz", max_steps=10}', 'guide={name="kmnc", sections=10}']


def pairs_of(result):
    loaded = dxreport.load(result.path)
    rows = list(loaded.findings.query("confirmed == 1").index)
    return list(loaded.seeds(rows)), list(loaded.inputs(rows))


@pytest.mark.parametrize("name", ["auto", "dlfuzz", "deepwordbug", "pwws", "random_words"])
def test_findings_hold_in_pytorch_and_keep_to_the_share(bert, shell, name):
    result = shell.run(
        bert.experiment,
        f'generator={{name="{name}"}}',
        'guide={name="nc"}',
        'constraint={name="words", share=0.3, mutators=["typo"]}',
        "budget.passes_per_seed=200",
        "seeds.count=20",
    )
    seeds, found = pairs_of(result)
    before, after = (texts.logits_of(bert.model, bert.tokenizer, one) for one in (seeds, found))
    assert len(found) >= 4
    assert (before.argmax(1) != after.argmax(1)).all()
    for seed, text, l1 in zip(seeds, found, result.findings.l1, strict=True):
        changed = sum(a != b for a, b in zip(seed.split(), text.split(), strict=True))
        assert 1 <= changed == l1 <= max(1, int(0.3 * len(seed.split())))
    shell("dxrun replay result.h5")


@pytest.mark.parametrize("name", ["auto", "deepwordbug", "pwws", "random_words"])
def test_a_search_keeps_to_its_budget_and_ignores_ranks(bag, name):
    settings = [f'generator.name="{name}"', 'constraint={name="words", mutators=["typo"]}']
    settings.append("budget.passes_per_seed=6")
    result = bag.run("bag.toml", *settings)
    assert 30 < result.trials.passes[0] <= 30 * 6
    assert bag.run("bag.toml", *settings, ranks=3).digest == result.digest


def test_the_gradient_finds_the_one_word_that_matters(bag):
    bag.write(
        "one.txt", "".join(f"{'film story ' * i}great {'acting ' * (20 - i)}\n" for i in range(20))
    )
    settings = [
        'domain.splits.test={texts="one.txt"}',
        "seeds.count=20",
        "budget.passes_per_seed=5",
    ]
    settings += [
        'constraint={name="words", mutators=[{name="synonym", senses="any", wordnet="w.csv"}]}'
    ]
    bag.write("w.csv", "pos,words\na,great awful\nn,film story acting\n")
    assert bag.run("bag.toml", *settings).trials.confirmed[0] == 20
    assert bag.run("bag.toml", *settings, 'generator.name="random_words"').trials.confirmed[0] < 10


def test_digests_are_equal_on_three_ranks_and_after_a_kill(bert, shell):
    settings = [*GUIDED, "repetitions=4", "round_size=5"]
    digest = shell.run(bert.experiment, *settings).digest
    assert shell.run(bert.experiment, *settings, ranks=3).digest == digest
    sets = " ".join(f"--set '{setting}'" for setting in settings)
    process = shell.start(command := f"dxrun {bert.experiment} {sets} --out out.h5")
    journal = shell.folder / "out.h5.journal"
    while not journal.exists() or journal.stat().st_size < 3000:
        assert process.poll() is None
        time.sleep(0.001)
    os.kill(process.pid, signal.SIGKILL)
    process.communicate()
    assert not (shell.folder / "out.h5").exists()
    shell(f"mpirun -n 2 {command}")
    assert Result(shell.folder / "out.h5").digest == digest


def test_synonyms_keep_to_one_sense_unless_asked(bag):
    bag.write("w.csv", SYNSETS)
    words = {}
    for senses in ("one", "any"):
        mutator = f'{{name="synonym", senses="{senses}", wordnet="w.csv"}}'
        result = bag.run("bag.toml", f'constraint={{name="words", mutators=[{mutator}]}}')
        words[senses] = {word for text in pairs_of(result)[1] for word in text.split()}
    assert {"dreadful", "tedious"} & words["one"]
    assert "large" in words["any"] - words["one"]


def test_an_ending_has_no_synonyms(bag):
    bag.write("w.csv", "pos,words\nn,s awful\n")
    bag.write("one.txt", "the film 's story\nthe film ( s ) great\n")
    mutator = '{name="synonym", senses="any", wordnet="w.csv", stop_words="none"}'
    settings = ['domain.splits.test={texts="one.txt"}', "seeds.count=2"]
    result = bag.run("bag.toml", *settings, f'constraint={{name="words", mutators=[{mutator}]}}')
    assert result.trials.steps[0] == 2


class Marks(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.marked, self.is_inside = set(), [], False
        self.feed(page)

    def handle_starttag(self, tag, _):
        self.tags.add(tag)
        self.is_inside = tag == "mark"

    def handle_endtag(self, _):
        self.is_inside = False

    def handle_data(self, data):
        self.marked += [data] * self.is_inside


def test_text_stays_text_in_the_report_and_the_export(bag):
    seeds = [f'=1 <b1>"{word}" , 😀\n é' for word in [*texts.GOOD, *texts.BAD]]
    pd.DataFrame({"text": seeds}).to_csv("odd.csv", index=False)
    result = bag.run("bag.toml", 'domain.splits.test={texts="odd.csv"}', "seeds.count=10")
    came_from, found = pairs_of(result)
    assert found
    assert set(came_from) <= set(seeds)
    bag("dxreport result.h5 -o page.html")
    page = Marks((bag.folder / "page.html").read_text())
    assert "b1" not in page.tags
    assert page.marked == [
        text.split()[1] for pair in zip(came_from, found, strict=True) for text in pair
    ]
    bag("dxrun export result.h5 found")
    table = pd.read_csv("found/findings.csv")
    # The mark keeps a spreadsheet from reading a formula.
    assert list(table.text) == ["'" + text for text in found]


@pytest.mark.parametrize(
    "setting",
    [
        'generator={name="pgd"}',
        'generator={name="deephunter"}',
        'constraint={name="linf"}',
        'constraint={name="words", mutators=["blur"]}',
        'validity={name="autoencoder"}',
    ],
)
def test_what_is_made_for_numbers_is_refused(bag, setting):
    assert errors(bag(f"dxrun bag.toml --set '{setting}'", status=2))
