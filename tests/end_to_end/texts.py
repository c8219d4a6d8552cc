"""Short reviews, tokenizers for them, and tiny models of their sentiment."""

import random
import string

import numpy as np
import onnx
import tokenizers
import torch
from onnx import TensorProto, helper, numpy_helper
from tokenizers import models, normalizers, pre_tokenizers, processors, trainers

GOOD = ["great", "lovely", "superb", "moving", "clever"]
BAD = ["awful", "boring", "clumsy", "dreary", "shallow"]
FILLERS = ["the", "film", "story", "was", "is", "quite", "very", "acting", "and", "it", "do not"]
CLASSES = ["negative", "positive"]
MOST_TOKENS = 32
ODD = [
    "",
    " ",
    "nan",
    "Прекрасный фильм",
    "很糟糕 awful",
    "great 😀👍🏽",
    "one\ntwo\t",
    "[SEP] [PAD]",
]


def reviews(count, seed=0):
    rng = random.Random(seed)
    labels = [row % 2 for row in range(count)]
    lists = [
        [rng.choice((BAD, GOOD)[label]), *rng.choices(FILLERS, k=rng.randint(2, 9))]
        for label in labels
    ]
    return [" ".join(rng.sample(words, len(words))) for words in lists], labels


def word_pieces():
    """As BERT's: it knows the reviews' words, and spells any other."""
    letters = [*string.ascii_lowercase, *(f"##{one}" for one in string.ascii_lowercase), *".,'"]
    words = [word for word in [*GOOD, *BAD, *FILLERS, "do", "not"] if " " not in word]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *letters, *words]
    own = tokenizers.Tokenizer(
        models.WordPiece({token: i for i, token in enumerate(tokens)}, unk_token="[UNK]")
    )
    own.normalizer = normalizers.BertNormalizer()
    own.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    own.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return own


def byte_pairs():
    """As RoBERTa's: it keeps the case, and a word's token starts with its space."""
    own = tokenizers.Tokenizer(models.BPE())
    own.pre_tokenizer = pre_tokenizers.ByteLevel()
    trainer = trainers.BpeTrainer(
        special_tokens=["<s>", "<pad>", "</s>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    own.train_from_iterator(reviews(100)[0], trainer)
    own.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    return own


def wrapped(tokenizer):
    import transformers

    pad = "[PAD]" if tokenizer.token_to_id("[PAD]") is not None else "<pad>"
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token=pad)


def transformer(kind, tokenizer, steps=50):
    """A classifier of transformers, trained on the reviews. `tokenizer` is a wrapped one."""
    import transformers

    torch.manual_seed(0)
    torch.set_num_threads(1)  # more only wait for each other
    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=len(tokenizer),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=MOST_TOKENS + 2 * (kind == "roberta"),
        pad_token_id=tokenizer.pad_token_id,
        id2label=dict(enumerate(CLASSES)),
        initializer_range=0.1,
        **{{"distilbert": "hidden_dim", "gpt2": "n_inner"}.get(kind, "intermediate_size"): 48},
    )
    model = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    texts, labels = reviews(100, seed=9)
    batch = tokenizer(texts, padding=True, return_tensors="pt")
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(steps):
        optimizer.zero_grad()
        model(**batch, labels=torch.tensor(labels)).loss.backward()
        optimizer.step()
    return model


@torch.no_grad()
def logits_of(model, tokenizer, texts):
    cut = {"truncation": True, "max_length": MOST_TOKENS, "return_tensors": "pt"}
    return np.array([model(**tokenizer(text, **cut)).logits[0].numpy() for text in texts])


def bag_of_words(path, length="tokens", noise=0.0, by_token=False):
    """Sums the sentiment of the tokens that its mask lets through. Its tokenizer goes beside it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    tokenizer = word_pieces()
    tokenizer.save(str(path.with_name("tokenizer.json")))
    table = np.random.default_rng(0).normal(0, 0.1, (tokenizer.get_vocab_size(), 8))
    for column, words in enumerate([BAD, GOOD]):
        table[[tokenizer.token_to_id(word) for word in words], column] = 3
    table += np.random.default_rng(1).normal(0, noise, table.shape)
    nodes = [
        helper.make_node("Gather", ["table", "input_ids"], ["embedded"]),
        helper.make_node("MatMul", ["embedded", "wide"], ["last_hidden_state"], "hidden"),
        helper.make_node("Cast", ["attention_mask"], ["kept"], to=TensorProto.FLOAT),
        helper.make_node("Unsqueeze", ["kept", "last"], ["factor"]),
        helper.make_node("Mul", ["last_hidden_state", "factor"], ["masked"]),
        helper.make_node("ReduceSum", ["masked", "second"], ["summed"], keepdims=0),
        helper.make_node("MatMul", ["summed", "narrow"], ["logits"], "head"),
    ]
    floats = {"table": table, "wide": np.eye(8), "narrow": np.eye(8)[:, :2]}
    weights = {name: one.astype(np.float32) for name, one in floats.items()}
    weights |= {"last": np.array([2]), "second": np.array([1])}
    nodes = nodes[:2] if by_token else nodes
    port = helper.make_tensor_value_info
    graph = helper.make_graph(
        nodes,
        "bag",
        [
            port(name, TensorProto.INT64, ["batch", length])
            for name in ["input_ids", "attention_mask"]
        ],
        [
            port(
                nodes[-1].output[0],
                TensorProto.FLOAT,
                ["batch", *([length, 8] if by_token else [2])],
            )
        ],
        [numpy_helper.from_array(one, name) for name, one in weights.items()],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path
    )
    return path
