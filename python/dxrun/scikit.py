"""Exports a scikit-learn estimator so that its file takes a table as the estimator does."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

from dxrun.program import InputError

# The exporter and ONNX Runtime can both do these steps in doubles.
STEPS_IN_DOUBLES = {
    *("ColumnTransformer", "FunctionTransformer", "Pipeline", "SimpleImputer"),
    *("MaxAbsScaler", "MinMaxScaler", "RobustScaler", "StandardScaler"),
    *("OneHotEncoder", "OrdinalEncoder"),
}
# The exporter's own spelling of a missing category, which dxrun gives for a missing text.
GAP = "nan"


def _steps(estimator: Any) -> Iterator[Any]:
    """The estimator and its fitted parts, in the order in which they run."""
    if isinstance(estimator, str):  # "drop" or "passthrough"
        return
    yield estimator
    for _, part, *_ in getattr(estimator, "steps", getattr(estimator, "transformers_", [])):
        yield from _steps(part)


def _needs_text(branch: Any) -> bool:
    """ONNX encodes only texts and whole numbers, and the columns of a branch share one type."""
    return any(
        isinstance(value, str) or pd.isna(value) or value != int(value)
        for step in _steps(branch)
        for values in getattr(step, "categories_", [])
        for value in values
    )


def text_columns(estimator: Any, names: Sequence[str], table: pd.DataFrame | None) -> set[str]:
    texts = set()
    if table is not None:
        kinds = {name: np.asarray(table[name]).dtype.kind for name in names if name in table}
        texts = {name for name, kind in kinds.items() if kind not in "biuf"}
    first = next(step for step in _steps(estimator) if not hasattr(step, "steps"))
    if hasattr(first, "categories_") and _needs_text(first):
        return set(names)
    for _, branch, chosen in getattr(first, "transformers_", []):
        columns = pd.Series(list(names), index=list(names))
        by_place = isinstance(chosen, slice) or np.asarray(chosen).dtype.kind in "biu"
        if _needs_text(branch):
            texts |= set(np.ravel(columns.iloc[chosen] if by_place else columns.loc[chosen]))
    return texts


def _spell_gaps(estimator: Any) -> None:
    for step in _steps(estimator):
        for values in getattr(step, "categories_", []):
            if values.dtype == object:
                values[pd.isna(values)] = np.nan


def _convert_imputer(scope: Any, operator: Any, container: Any) -> None:
    """The exporter's own takes no NaN among texts, and no doubles."""
    from skl2onnx.algebra import onnx_ops
    from skl2onnx.common.data_types import DoubleTensorType, StringTensorType
    from skl2onnx.operator_converters.imputer_op import convert_sklearn_imputer

    imputer, given = operator.raw_operator, operator.inputs[0]
    if imputer.add_indicator:
        raise InputError("ONNX has no SimpleImputer with add_indicator")
    if isinstance(given.type, DoubleTensorType):
        version = {"op_version": container.target_opset}
        is_gap = (
            onnx_ops.OnnxIsNaN(given, **version)
            if pd.isna(imputer.missing_values)
            else onnx_ops.OnnxEqual(given, np.array([imputer.missing_values], float), **version)
        )
        fills = imputer.statistics_.astype(np.float64)
        filled = onnx_ops.OnnxWhere(is_gap, fills, given, output_names=operator.outputs, **version)
        filled.add_to(scope, container)
        return
    if isinstance(given.type, StringTensorType):
        imputer.statistics_ = np.array([str(fill) for fill in imputer.statistics_], object)
        imputer.fill_value = None
        imputer.missing_values = GAP if pd.isna(imputer.missing_values) else imputer.missing_values
    convert_sklearn_imputer(scope, operator, container)


def _send_gaps_as_trained(last: Any, model: Any) -> None:
    """The exporter sends NaN to the right at every node of a tree or a forest."""
    trees = [getattr(one, "tree_", None) for one in getattr(last, "estimators_", [last])]
    nodes = [node for node in model.graph.node if node.op_type.startswith("TreeEnsemble")]
    if len(nodes) != 1 or any(tree is None for tree in trees):
        return
    lists = {attribute.name: attribute.ints for attribute in nodes[0].attribute}
    sides: list[Any] = [tree.missing_go_to_left for tree in trees if tree is not None]
    places = zip(lists["nodes_treeids"], lists["nodes_nodeids"], strict=True)
    lists["nodes_missing_value_tracks_true"][:] = [int(sides[tree][node]) for tree, node in places]


def to_onnx(
    estimator: Any, names: Sequence[str], texts: set[str], in_floats: bool, opset: int
) -> Any:
    """With `names`, the file has an input for each column. A pipeline's steps work in doubles, as
    scikit-learn's do, unless the data is `in_floats`. Its last step gets floats."""
    try:
        import skl2onnx
    except ImportError:
        raise InputError("it needs an exporter: pip install skl2onnx") from None
    from skl2onnx.common import data_types, tree_ensemble
    from skl2onnx.sklapi import CastTransformer
    from sklearn.impute import SimpleImputer

    width = estimator.n_features_in_
    estimator = copy.deepcopy(estimator)
    _spell_gaps(estimator)
    *earlier, last = _steps(estimator)
    number = data_types.FloatTensorType
    if earlier and not in_floats and {type(step).__name__ for step in earlier} <= STEPS_IN_DOUBLES:
        number = data_types.DoubleTensorType
        estimator.steps.insert(-1, ("to_floats", CastTransformer(dtype=np.float32)))
    inputs = [
        (name, (data_types.StringTensorType if name in texts else number)([None, 1]))
        for name in names
    ]
    add_node = tree_ensemble.add_node

    def add_plain_node(*arguments: Any, **keywords: Any) -> None:
        """Protobuf takes no boolean for an integer, as histogram-based boosting gives it."""
        key = "nodes_missing_value_tracks_true"
        add_node(*arguments, **keywords | {key: int(keywords.get(key, 0))})

    with mock.patch.object(tree_ensemble, "add_node", add_plain_node):
        model = skl2onnx.convert_sklearn(
            estimator,
            "model",
            inputs or [("X", number([None, width]))],
            target_opset=opset,
            custom_conversion_functions={SimpleImputer: _convert_imputer},
        )
    _send_gaps_as_trained(last, model)
    # Their order changes from one process to the next, and the file's checksum with it.
    model.opset_import.sort(key=lambda entry: entry.domain)
    return model
