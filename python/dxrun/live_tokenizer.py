"""The caller's tokenizer, in whichever form it came."""

import copy
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from dxrun.inputs import is_path
from dxrun.program import InputError

TOKENIZER_FILE = "tokenizer.json"


class LiveTokenizer:
    def __init__(self, given: Any) -> None:
        import tokenizers

        self.given = given
        if is_path(given):
            file = Path(given, TOKENIZER_FILE) if Path(given).is_dir() else Path(given)
            try:
                self.own = tokenizers.Tokenizer.from_file(str(file))
            except Exception as error:  # the library raises no narrower kind
                raise InputError(f"cannot read the tokenizer {file}: {error}") from error
            return
        backend = getattr(given, "backend_tokenizer", given)
        if not isinstance(backend, tokenizers.Tokenizer):
            raise InputError(
                f"the tokenizer is a {type(given).__name__}; give one of the libraries tokenizers "
                f"or transformers (a fast one), or the path of a {TOKENIZER_FILE}"
            )
        self.own = tokenizers.Tokenizer.from_str(backend.to_str())
        if backend is not given:
            # Each call leaves its own settings there, which would give the file another checksum.
            self.own.no_truncation()
            self.own.no_padding()
            if given.truncation_side == "left":
                self.own.enable_truncation(min(given.model_max_length, 1 << 15), direction="left")

    def save_in(self, folder: Path) -> None:
        self.own.save(str(folder / TOKENIZER_FILE), pretty=False)

    @cached_property
    def _unpadded(self) -> Any:
        """A copy, so that the settings of `encode` do not reach the file."""
        own = copy.deepcopy(self.own)
        own.no_padding()
        return own

    def encode(self, text: str, most: int) -> dict[str, list[int]]:
        """One of transformers is called as its user would, so that a check covers the file too."""
        if callable(self.given):
            options = {"return_token_type_ids": True, "return_attention_mask": True}
            return dict(self.given(text, truncation=True, max_length=most, **options))
        own = self._unpadded
        own.enable_truncation(most, direction=(own.truncation or {}).get("direction", "right"))
        tokens = own.encode(text)
        return {
            "input_ids": tokens.ids,
            "attention_mask": tokens.attention_mask,
            "token_type_ids": tokens.type_ids,
        }


def tokenizer_for(name: str, model: Any, given: Any) -> LiveTokenizer | None:
    """`given` is one for all models, or a mapping by their names. A file may have one beside it."""
    given = given.get(name) if isinstance(given, Mapping) else given
    if given is None and is_path(model):
        folder = Path(model).absolute().parent
        places = [
            folder / TOKENIZER_FILE,
            *[folder.parent / TOKENIZER_FILE] * (folder.name == "onnx"),
        ]
        given = next((place for place in places if place.is_file()), None)
    elif given is None:
        given = model.tokenizer if is_pipeline(model) else None
    return None if given is None else LiveTokenizer(given)


def is_pipeline(model: Any) -> bool:
    """Of transformers, which joins a module with its tokenizer."""
    if not type(model).__module__.startswith("transformers.pipelines"):
        return False
    if model.tokenizer is None or model.image_processor or model.feature_extractor:
        raise InputError(
            f"the pipeline for {model.task} does not take texts; give its model, with the mean and "
            "std of its processor"
        )
    return True
