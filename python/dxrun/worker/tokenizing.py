"""Hugging Face's tokenizers. src/model/text/tokenizer.cpp is the other side of these calls."""

import json
from array import array
from collections.abc import Iterable

from dxrun.worker.classes import ContractError

PADDING_TOKENS = ("[PAD]", "<pad>")


def _packed(numbers: Iterable[int]) -> bytes:
    return array("q", numbers).tobytes()


class Tokenizer:
    def __init__(self, path: str, content: bytes) -> None:
        try:
            import tokenizers
        except ModuleNotFoundError as error:
            error.add_note("Text models need it: pip install 'tokenizers<1'")
            raise

        try:
            self.own = tokenizers.Tokenizer.from_buffer(content)
        except ValueError as error:
            raise ContractError(f"{path} is no tokenizer.json of Hugging Face's: {error}") from None
        self.model = json.loads(content)["model"]
        self.padding = self.own.padding
        self.side = (self.own.truncation or {}).get("direction", "right")
        self.most = 0
        # The program counts what it cuts, and pads only for a model of fixed length.
        self.own.no_padding()
        self.own.no_truncation()
        if getattr(self.own.model, "dropout", None):
            self.own.model.dropout = None  # it draws other pieces at each call

    def _cut_at(self, most: int) -> None:
        if most == self.most:
            return
        if most == 0:
            self.own.no_truncation()
        elif most > self.own.num_special_tokens_to_add(False):
            self.own.enable_truncation(most, direction=self.side)
        else:
            raise ContractError(f"max_tokens = {most} leaves no room beside the special tokens")
        self.most = most

    def describe(self) -> tuple[bytes, bytes]:
        """The size of the vocabulary, with the id that pads if any does, and the unknown token."""
        ids = self.own.get_vocab()
        pads = [self.padding["pad_id"]] if self.padding else []
        pads += [ids[token] for token in PADDING_TOKENS if token in ids]
        unknown = self.model.get("unk_token") or ""
        if self.model.get("unk_id") is not None:
            unknown = self.own.id_to_token(self.model["unk_id"])
        return _packed([max(ids.values(), default=-1) + 1, *pads[:1]]), unknown.encode()

    def encode(self, text: bytes, most: bytes) -> tuple[bytes, ...]:
        """Ids, segments, and the bytes of the text at which each token begins and ends."""
        self._cut_at(int(most))
        tokens = self.own.encode(letters := text.decode())
        begins, ends = ([span[side] for span in tokens.offsets] for side in (0, 1))
        if len(letters) < len(text):
            starts = [place for place, byte in enumerate(text) if byte & 0xC0 != 0x80] + [len(text)]
            begins, ends = ([starts[letter] for letter in side] for side in (begins, ends))
        return tuple(map(_packed, (tokens.ids, tokens.type_ids, begins, ends)))

    def pieces(self, *parts: bytes) -> tuple[bytes, ...]:
        self._cut_at(0)
        encode = self.own.encode
        return tuple(_packed(encode(part.decode(), add_special_tokens=False).ids) for part in parts)

    def lengths(self, *texts: bytes) -> bytes:
        self._cut_at(0)
        return _packed(len(self.own.encode(text.decode())) for text in texts)
