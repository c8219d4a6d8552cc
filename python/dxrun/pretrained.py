"""Exports a text classifier of Hugging Face's from the files that `dxrun fetch` has downloaded."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from dxrun.live_tokenizer import LiveTokenizer
from dxrun.token_networks import TokenNetwork


def export(files: Sequence[Path], folder: Path) -> None:
    """The folder appears whole, with model.onnx and tokenizer.json, or not at all."""
    try:
        import torch  # noqa: F401
        import transformers
    except ModuleNotFoundError as error:
        error.add_note("The export needs the extra `models`: pip install 'dxrun[models]'")
        raise

    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as outer:
        (source := Path(outer, "source")).mkdir()
        (target := Path(outer, "export")).mkdir()
        for file in files:
            (source / file.name).symlink_to(file.absolute())
        tokenizer = LiveTokenizer(transformers.AutoTokenizer.from_pretrained(source))
        model = transformers.AutoModelForSequenceClassification.from_pretrained(source)
        first, *_ = TokenNetwork(model, tokenizer).exporters.values()
        first(target / "model.onnx")
        tokenizer.save_in(target)
        target.rename(folder)
