"""Which inputs and labels come out of a container."""

import dxrun
import numpy as np
import pytest
import torch
from dxrun.containers import with_labels
from torch.utils import data

ROWS = torch.arange(6.0)[:, None].repeat(1, 2)
PAIRS = data.TensorDataset(ROWS, torch.arange(6))


class Shuffling:
    def __iter__(self):
        return iter(np.random.default_rng().permutation(6))


@pytest.mark.parametrize(
    "keywords",
    [
        {"sampler": [4, 1, 4, 0, 2], "batch_size": 2, "drop_last": True},
        {"sampler": [4, 1, 4, 0, 2], "batch_size": None},
        {"batch_sampler": [[4, 1, 4], [0, 2]]},
    ],
)
def test_a_loader_keeps_a_fixed_order_and_its_repeats(keywords):
    inputs, labels = with_labels(data.DataLoader(PAIRS, **keywords), None)
    assert inputs[:, 0].tolist() == labels.tolist() == [4, 1, 4, 0, 2]


@pytest.mark.parametrize(
    "keywords",
    [
        {"shuffle": True, "batch_size": 4, "drop_last": True},
        {"shuffle": True, "batch_size": None},
        {"sampler": Shuffling()},
        {"batch_sampler": data.BatchSampler(data.RandomSampler(PAIRS), 4, drop_last=True)},
    ],
)
def test_a_loader_that_shuffles_is_sorted_and_takes_no_separate_labels(keywords):
    loader = data.DataLoader(PAIRS, **keywords)
    inputs, labels = with_labels(loader, None)
    assert inputs[:, 0].tolist() == labels.tolist() == [*range(6)]
    with pytest.raises(dxrun.InputError, match="shuffles"):
        with_labels(loader, np.arange(6))


def test_a_loader_that_draws_other_rows_each_time_is_refused():
    loader = data.DataLoader(PAIRS, sampler=data.WeightedRandomSampler([1] * 6, 6))
    with pytest.raises(dxrun.InputError, match="other rows each time"):
        with_labels(loader, None)


@pytest.mark.parametrize("parts", [1, 2, 3])
@pytest.mark.parametrize("library", [np, torch])
def test_nested_lists_of_one_shape_are_one_tensor(parts, library):
    whole = library.arange(20 * parts).reshape(5, parts, 4)
    inputs, labels = with_labels([list(one) for one in whole], None)
    assert labels is None
    assert type(inputs) is type(whole)
    assert inputs.tolist() == whole.tolist()


def test_tuples_and_lists_of_unlike_parts_are_pairs():
    for pairs in ([[row, 1] for row in ROWS], [(row, torch.tensor([0, 1])) for row in ROWS]):
        inputs, labels = with_labels(pairs, None)
        assert torch.equal(inputs, ROWS)
        assert len(labels) == len(ROWS)
