"""A text classifier of Hugging Face's, as an ONNX file with tokenizer.json beside it."""

import tempfile
from collections.abc import Sequence
from pathlib import Path


def export(files: Sequence[Path], target: Path) -> None:
    # These are imported here, since no other recipe needs more than NumPy.
    import transformers

    from dxrun.live_tokenizer import LiveTokenizer
    from dxrun.token_networks import TokenNetwork

    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    with tempfile.TemporaryDirectory() as source:
        for file in files:
            Path(source, file.name).symlink_to(file.absolute())
        tokenizer = LiveTokenizer(transformers.AutoTokenizer.from_pretrained(source))
        model = transformers.AutoModelForSequenceClassification.from_pretrained(source)
        first, *_ = TokenNetwork(model, tokenizer).exporters.values()
        first(target)
        tokenizer.save_in(target.parent)
