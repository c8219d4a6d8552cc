"""The studies, the gate and CheckList's suite on texts."""

import dxrun
import numpy as np
import pandas as pd
import pytest
import texts
from onnxruntime.quantization import quantize_dynamic
from scipy.special import softmax

CRITERIA = 'measure=[{name="nc"}, {name="kmnc"}, {name="tknc"}, {name="dsc"}, {name="nlc"}]'


def bare(bert, shell, text):
    return shell.write(
        "study.toml", f'domain = "{bert.experiment.with_name("domain.toml")}"\n{text}'
    )


def test_prioritisation_has_the_doubt_that_pytorch_has(bert, shell):
    study = bare(bert, shell, 'study.name = "prioritisation"\nseeds.count = "all"')
    tables = shell.run(study, CRITERIA).tables
    shares = softmax(texts.logits_of(bert.model, bert.tokenizer, texts.reviews(60)[0]), axis=1)
    scores = tables["scores"].sort_values("seed")
    np.testing.assert_allclose(scores.deepgini, 1 - (shares**2).sum(1), atol=1e-5)
    assert tables["prioritisation"].apfd.between(0, 1).all()


def test_adequacy_mutates_the_weights_of_a_model_of_text(bert, shell):
    study = bare(bert, shell, 'study = {name = "adequacy", sizes = [10]}\nseeds.count = "all"')
    tables = shell.run(study, 'measure=[{name="nc"}, {name="dsc"}]').tables
    assert tables["mutants"].accuracy.nunique() > 1
    rows = tables["adequacy"].query("against == 'errors' and measure == 'doubt'")
    assert list(rows.dropna(subset="rho").suites) == ["random", "redundant", "skewed", "shifted"]


def test_a_criterion_changes_the_edits_that_are_made(bert, shell):
    study = bare(
        bert,
        shell,
        'study.name = "guidance"\nrepetitions = 2\nseeds.count = 20\nmeasure = []\n'
        'generator = {name = "dlfuzz", max_steps = 5, strategies = ["uncovered"]}\n'
        "budget.passes = 200\n"
        'vary.guide = [{name = "none"}, {name = "placebo"}, {name = "nc"}]',
    )
    result = shell.run(study, "study.weights=[1000]")
    found = pd.Series(result.inputs).groupby(result.trials.arm[result.findings.trial].to_numpy())
    assert found.agg(frozenset).nunique() == 3


@pytest.mark.parametrize("by_token", [False, True])
def test_the_gate_passes_an_int8_copy_and_fails_a_broken_one(shell, by_token):
    inputs, labels = texts.reviews(1200)
    columns = {"text": inputs} | ({} if by_token else {"label": labels})
    pd.DataFrame(columns).to_csv("reviews.csv", index=False)
    model = texts.bag_of_words(shell.folder / "model.onnx", by_token=by_token)
    quantize_dynamic(model, "int8.onnx")
    texts.bag_of_words(shell.folder / "broken/model.onnx", noise=1, by_token=by_token)
    if by_token:
        assert "Set pooling" in shell("dxrun gate model.onnx int8.onnx reviews.csv", 2).stderr
    rest = "reviews.csv" + " --set pooling=mean" * by_token
    assert "PASS" in shell(f"dxrun gate model.onnx int8.onnx {rest}").stdout
    assert "FAIL" in shell(f"dxrun gate model.onnx broken/model.onnx {rest}", 3).stdout


def test_the_gate_does_not_pass_on_texts_that_no_edit_changes(shell):
    """A typing error needs a word of four letters, and these have three."""
    rng = np.random.default_rng(0)
    inputs = [
        " ".join("".join(word) for word in rng.choice([*"abcdefgh"], (3, 3))) for _ in range(1200)
    ]
    pd.DataFrame({"text": inputs}).to_csv("reviews.csv", index=False)
    texts.bag_of_words(shell.folder / "model.onnx")
    texts.bag_of_words(shell.folder / "copy/model.onnx", noise=1e-6)
    only_typos = "--set output=logits --set 'study.corruptions=[{name=\"typo\"}]'"
    verdict = shell(f"dxrun gate model.onnx copy/model.onnx reviews.csv {only_typos}", 3).stdout
    assert "leaves most of the inputs as they are" in " ".join(verdict.split())


def test_a_tokenizer_that_no_model_takes_is_refused(bert):
    with pytest.raises(dxrun.InputError, match="tokenizer has no effect"):
        dxrun.run(
            models=lambda batch: np.ones((len(batch), 2)), inputs=["good"], tokenizer=bert.tokenizer
        )


def test_the_same_file_with_another_tokenizer_is_another_model(bag):
    inputs, labels = texts.reviews(600)
    table = pd.DataFrame({"text": [text.title() for text in inputs], "label": labels})
    table.to_csv("reviews.csv", index=False)
    tokenizer = texts.bag_of_words(bag.folder / "cased/model.onnx").with_name("tokenizer.json")
    tokenizer.write_text(tokenizer.read_text().replace('"lowercase": true', '"lowercase": false'))
    verdict = bag("dxrun gate model.onnx cased/model.onnx reviews.csv", 3).stdout
    assert "FAIL" in verdict
    assert "its own tokenizer" in " ".join(verdict.split())
    bag.run("bag.toml")
    tokenizer.replace("tokenizer.json")
    assert "or its tokenizer is not the file" in bag("dxrun replay result.h5", 2).stderr


# Each rule, with a case that passes and then one that fails. "great" alone gives 0.95 or so.
SUITE = {
    "label": [["great"], ["awful"]],
    "invariant": [["great", "great film"], ["great", "great film", "awful"]],
    "not_less_sure": [["awful", "awful awful"], ["awful", "awful great"]],
    "not_more_sure": [["great great awful awful clever", "great"], ["film", "great"]],
    "not_less_positive": [["awful", "great"], ["great", "film"]],
    "not_more_positive": [["great", "awful"], ["awful", "film"]],
}


def test_checklist_judges_each_rule(bag):
    tests = [(i, rule, "Own", rule, 2) for i, rule in enumerate(SUITE)]
    cases = [
        (test, case, variant, "1 2", text)
        for test, both in enumerate(SUITE.values())
        for case, variants in enumerate(both)
        for variant, text in enumerate(variants)
    ]
    names = ["test", "name", "capability", "expect", "cases_in_suite"]
    pd.DataFrame(tests, columns=names).to_csv("tests.csv", index=False)
    names = ["test", "case", "variant", "allowed", "text"]
    pd.DataFrame(cases, columns=names).to_csv("cases.csv", index=False)
    study = 'study={name="checklist", tests="tests.csv", cases="cases.csv"}'
    tables = bag.run("bag.toml", study, 'generator.name="none"', "seeds.count=1", ranks=2).tables
    counts = tables["checklist"].set_index("test")
    # A neutral original is not judged by how sure it is, nor one that cannot get much surer.
    assert list(counts.judged) == [2, 2, 2, 0, 2, 2]
    assert list(counts.failed) == [1, 1, 1, 0, 1, 1]
    failing = [both[1][-1] for rule, both in SUITE.items() if rule != "not_more_sure"]
    assert list(tables["checklist_failures"].text) == failing
