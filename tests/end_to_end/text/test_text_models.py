"""Models of tokens give what PyTorch gives, in whichever form they come."""

import hashlib
import sys

import dxreport
import dxrun
import numpy as np
import onnx
import pandas as pd
import pytest
import texts
import torch
from harness import errors

LONG = "great film " * 40


def last_layer(batch):
    *_, last = batch.values()
    return last


@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta", "gpt2"])
def test_each_architecture_is_imported_and_gives_its_logits_on_any_text(kind):
    tokenizer = texts.wrapped(texts.word_pieces() if kind.endswith("bert") else texts.byte_pairs())
    model = texts.transformer(kind, tokenizer, steps=2)
    inputs = [*texts.reviews(12)[0], *texts.ODD, LONG]
    neurons = dxrun.activations(model, inputs, tokenizer=tokenizer)
    assert len(neurons) > 8
    expected = texts.logits_of(model, tokenizer, inputs)
    np.testing.assert_allclose(last_layer(neurons), expected, atol=1e-4)


def test_a_neuron_is_the_mean_over_the_tokens(bert):
    inputs, seen = ["great", "the film was very very awful"], []
    layer = bert.model.bert.encoder.layer[1].intermediate
    with layer.register_forward_hook(lambda *given: seen.append(given[2][0].mean(0))):
        texts.logits_of(bert.model, bert.tokenizer, inputs)
    neurons = dxrun.activations(bert.model, inputs, tokenizer=bert.tokenizer)
    (name,) = (name for name in neurons if "layer.1/intermediate" in name)
    np.testing.assert_allclose(neurons[name], torch.stack(seen), atol=1e-5)


def test_padding_to_a_fixed_length_changes_no_neuron(shell):
    inputs = texts.reviews(10)[0]
    free, padded = (
        dxrun.activations(texts.bag_of_words(shell.folder / f"{length}/m.onnx", length), inputs)
        for length in ("tokens", 24)
    )
    assert list(free) == ["hidden", "head"]
    for name in free:
        np.testing.assert_allclose(padded[name], free[name], atol=1e-6)


def test_the_back_ends_find_the_same_texts(bert, shell):
    found = [
        shell.run(bert.experiment, "seeds.count=10", flags=f"--backend {name}").inputs
        for name in ("onednn", "torch")
    ]
    assert len(found[0]) > 5
    assert list(found[0]) == list(found[1])


def test_long_texts_are_counted(bag):
    bag.write("long.txt", f"great\n{LONG}\n{LONG * 2}\n")
    settings = "--set 'domain.splits.test={texts=\"long.txt\"}' --set domain.models.0.max_tokens=20"
    done = bag(f"dxrun bag.toml {settings} --set seeds.count=3 --out out.h5")
    note = "2 of the 3 texts of the test split are longer than the 20 tokens"
    assert note in done.stderr
    assert any(note in one for one in dxreport.load("out.h5").preflight.notes)


def sentiment(sentences):
    counts = [
        [sum(word in own for word in one.split()) for own in (texts.BAD, texts.GOOD)]
        for one in sentences
    ]
    return np.array(counts) * 3.0 + [0.1, 0]


@pytest.mark.parametrize("form", ["pipeline", "as it is", "function", "estimator"])
def test_a_model_in_any_form_is_broken_by_texts_that_do_break_it(bert, form):
    inputs, labels = texts.reviews(12)

    def answers(some):
        return texts.logits_of(bert.model, bert.tokenizer, some)

    keywords = {"models": bert.model, "tokenizer": bert.tokenizer, "export": False}
    if form == "pipeline":
        import transformers

        keywords = {
            "models": transformers.pipeline(
                "text-classification", bert.model, tokenizer=bert.tokenizer
            )
        }
    elif form == "function":
        keywords, answers = {"models": sentiment, "output": "logits"}, sentiment
    elif form == "estimator":
        from sklearn.feature_extraction.text import CountVectorizer
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline

        fitted = make_pipeline(CountVectorizer(), LogisticRegression()).fit(*texts.reviews(200))
        keywords, answers = {"models": fitted}, fitted.predict_proba
    result = dxrun.run(inputs=inputs, labels=labels, quiet=True, **keywords)
    rows = list(result.findings.index)
    seeds, found = list(result.seeds(rows)), list(result.inputs(rows))
    assert len(rows) >= 4
    assert set(seeds) <= set(inputs)
    assert (answers(seeds).argmax(1) != answers(found).argmax(1)).all()


def test_models_with_different_vocabularies_are_compared(bert):
    other = texts.wrapped(texts.byte_pairs())
    models = {"bert": bert.model, "roberta": texts.transformer("roberta", other)}
    tokenizers = {"bert": bert.tokenizer, "roberta": other}
    searches = {"generator.name": ["auto", "deepxplore"]}
    inputs = texts.reviews(12)[0]
    result = dxrun.run(
        models=models, tokenizer=tokenizers, inputs=inputs, vary=searches, guide="nc", quiet=True
    )
    found = list(result.inputs(list(result.findings.index)))
    first, second = (texts.logits_of(models[n], tokenizers[n], found).argmax(1) for n in models)
    assert result.trials.confirmed.min() >= 4
    assert (first != second).all()


def test_texts_come_out_of_any_container(bag):
    inputs, labels = texts.reviews(10)
    table = pd.DataFrame({"id": range(10), "sentence": inputs, "label": labels})
    given = [
        {"inputs": inputs, "labels": labels},
        {"inputs": np.array(inputs), "labels": labels},
        {"inputs": table.sentence, "labels": table.label, "input.kind": "text"},
        {"inputs": table, "text_column": "sentence"},
        {"inputs": list(zip(inputs, labels, strict=True))},
        {"inputs": torch.utils.data.DataLoader(list(zip(inputs, labels, strict=True)), 4)},
    ]
    folders = [
        dxrun.write(str(i), models="model.onnx", **one).parent for i, one in enumerate(given)
    ]
    for name in ["inputs.json", "labels.npy", "domain.toml"]:
        assert len({(folder / name).read_bytes() for folder in folders}) == 1


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"tokenizer": None}, "needs tokenizer="),
        ({"tokenizer": str.split}, "give one of the libraries"),
        ({"tokenizer": {"other": "tokenizer.json"}}, "tokenizer names 'other'"),
        ({"inputs": ["one", None]}, "input 1 is None"),
        ({"inputs": ["one \ud800"]}, "surrogate"),
        ({"inputs": pd.DataFrame({"a": ["one"], "b": ["two"]})}, "text_column"),
        ({"study": "retrain"}, "text"),
    ],
)
def test_what_is_unclear_is_asked(bert, keywords, message):
    usual = {"models": bert.model, "tokenizer": bert.tokenizer, "inputs": ["great film"]}
    with pytest.raises(dxrun.InputError, match=message):
        dxrun.run(**usual | keywords, quiet=True)


def test_init_finds_the_tokenizer_and_the_column(bag):
    bag("dxrun init --models model.onnx --inputs reviews.csv --out own.toml")
    assert bag.run("own.toml").trials.confirmed[0] > 10
    (bag.folder / "tokenizer.json").unlink()
    (error,) = errors(bag("dxrun init --models model.onnx --inputs reviews.csv --out 2.toml", 2))
    assert "no tokenizer.json lies beside it" in error


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "it was great\nit was awful\n", "set header = true or false"),
        ("a.csv", "great,positive\nawful,negative\nlovely,positive\n", "text_column"),
        ("a.csv", "text,label\n,0\n,1\n", "holds no texts"),
        ("a.json", '["great", 1]', "item 1 is no text"),
        ("a.txt", "a" * 1_000_001, "the limit is 1000000"),
    ],
    ids=["no header", "two columns", "empty", "number", "long"],
)
def test_a_file_of_texts_that_is_unclear_is_refused(bag, name, content, message):
    bag.write(name, content)
    (error,) = errors(bag(f"dxrun init --models model.onnx --inputs {name}", status=2))
    assert message in error


def test_a_tokenizer_of_another_model_is_refused(bag):
    texts.byte_pairs().save("tokenizer.json")
    (error,) = errors(bag("dxrun bag.toml", status=2))
    assert "tokenizer" in error


def test_a_mask_of_padding_is_not_taken_for_one_of_tokens(bag):
    model = onnx.load("model.onnx")
    model.graph.input[1].name = model.graph.node[2].input[0] = "padding_mask"
    onnx.save(model, "model.onnx")
    (error,) = errors(bag("dxrun bag.toml", status=2))
    assert "say what each is" in error


def test_a_tokenizer_of_the_library_itself_is_saved_as_it_came(bert):
    own = texts.word_pieces()
    keywords = {"models": {"m": bert.model}, "inputs": ["great film", LONG], "export": False}
    saved = dxrun.write("job", tokenizer=own, **keywords).with_name("m.files") / "tokenizer.json"
    assert saved.read_text() == own.to_str()


def test_token_ids_are_not_searched_as_numbers(bag):
    np.save("ids.npy", np.ones((10, 6), np.int64))
    settings = "--set 'domain.input={}' --set 'domain.splits.test={table=\"ids.npy\"}'"
    assert "text" in errors(bag(f"dxrun bag.toml {settings}", status=2))[0]


def test_fetch_exports_a_model_of_transformers(bert, shell):
    bert.model.save_pretrained("hub")
    bert.tokenizer.save_pretrained("hub")
    catalogue = '[[collection]]\nname = "absent"\nobtain = "Ask."\nplaces = ["absent"]\n'
    catalogue += '[[collection]]\nname = "tiny"\nurl = "http://127.0.0.1:1/"\n'
    catalogue += (
        'recipe = "text-classifier"\nexports = ["tiny/model.onnx", "tiny/tokenizer.json"]\n'
    )
    for file in sorted((shell.folder / "hub").iterdir()):
        checksum = hashlib.sha256(body := file.read_bytes()).hexdigest()
        catalogue += f'[[collection.files]]\npath = "tiny/{file.name}"\nbytes = {len(body)}\n'
        catalogue += f'sha256 = "{checksum}"\n'
        shell.write(f"cache/downloads/{checksum}/{file.name}", "").write_bytes(body)
    shell.env["DXRUN_CATALOGUE"] = str(shell.write("catalogue.toml", catalogue))
    shell.env |= {"DXRUN_CACHE": str(shell.folder / "cache"), "DXRUN_PYTHON": sys.executable}
    shell.write("texts.txt", "great film\nawful story\n")
    domain = 'input.kind = "text"\nsplits.test.texts = "texts.txt"\n'
    shell.write("domain.toml", domain + 'models = [{name = "m", file = "tiny/model.onnx"}]')
    command = "dxrun activations domain.toml --out out"
    assert "`dxrun fetch tiny` gets it" in shell(command, status=2).stderr
    assert "exported" in shell("dxrun fetch absent tiny", status=1).stdout
    shell("dxrun fetch tiny")
    shell(command)
    expected = texts.logits_of(bert.model, bert.tokenizer, ["great film", "awful story"])
    np.testing.assert_allclose(np.load("out/neurons/m.npy")[:, -2:], expected, atol=1e-4)
