"""DistilBERT in transformers, on batches of sentences of nearly one length."""

import baselines
import pandas as pd
import torch
import transformers

EXPORT = baselines.DOWNLOADS.parent / "exports/distilbert-sst2"


class SortedBatches:
    """Its weights are random, which cost the same as trained ones."""

    def __init__(self, count: int) -> None:
        self.texts = list(pd.read_csv(baselines.data_file("sst2/dev.csv.gz")).text[:count])
        self.tokenizer = transformers.PreTrainedTokenizerFast(
            tokenizer_file=str(EXPORT / "tokenizer.json"), pad_token="[PAD]"
        )
        config = transformers.DistilBertConfig()
        self.model = transformers.DistilBertForSequenceClassification(config).eval()

    @torch.inference_mode()
    def __call__(self, batch: int) -> int:
        ids = sorted(self.tokenizer(self.texts).input_ids, key=len)
        for first in range(0, len(ids), batch):
            some = {"input_ids": ids[first : first + batch]}
            self.model(**self.tokenizer.pad(some, return_tensors="pt"))
        return len(ids)
