"""A fitted scikit-learn estimator as a model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dxrun import scikit
from dxrun.inputs import Inputs
from dxrun.program import InputError

OPSET = 18


class Estimator:
    tolerance = 1e-2

    def __init__(self, estimator: Any, inputs: Inputs) -> None:
        if not hasattr(estimator, "n_features_in_") and not inputs.texts:
            raise InputError("it is not fitted")
        from sklearn.base import is_regressor

        self.estimator = estimator = getattr(estimator, "best_estimator_", estimator)
        self.gives_values = bool(is_regressor(estimator))
        self.columns = list(getattr(estimator, "feature_names_in_", []))
        parts = estimator.get_params().values()
        given = [] if inputs.table is None else list(inputs.table.columns)
        names = self.columns or given[: estimator.n_features_in_ if given else 0]
        self.texts = scikit.text_columns(estimator, names, inputs.table) if names else set()
        self.by_name = self.texts or (
            self.columns and any(hasattr(part, "transformers_") for part in parts)
        )
        self.names = names if self.by_name else []
        self.in_floats = inputs.in_floats
        self.knows_types = inputs.table is not None
        in_order = [name for name in given if name in self.columns]
        if not self.by_name and in_order != self.columns[: len(in_order)]:
            raise InputError("it was fitted on the columns in another order than the inputs have")

    def export(self, path: Path) -> None:
        model = scikit.to_onnx(self.estimator, self.names, self.texts, self.in_floats, OPSET)
        read = {name for node in model.graph.node for name in node.input}
        ports = [port for port in model.graph.input if port.name in read]
        # A column that the estimator drops may hold anything, and only a DataFrame says what.
        if not self.knows_types and len(ports) > 1:
            del model.graph.input[:]
            model.graph.input.extend(ports)
        path.write_bytes(model.SerializeToString())

    def outputs(self, inputs: NDArray[Any] | pd.DataFrame, keys: Mapping[str, Any]) -> NDArray[Any]:
        if isinstance(inputs, pd.DataFrame):
            return self._outputs_on_table(inputs)
        rows: Any = inputs.reshape(len(inputs), -1)
        columns = keys["features"]
        if self.columns:
            names = columns if set(self.columns) <= set(columns) else self.columns
            rows = pd.DataFrame(rows, columns=list(names))[self.columns]
        return self.answers(rows)

    def _outputs_on_table(self, table: pd.DataFrame) -> NDArray[Any]:
        if self.columns and set(self.columns) <= set(table.columns):
            return self.answers(table[self.columns])
        return self.answers(table.set_axis(self.columns, axis=1) if self.columns else table.values)

    def answers_by_name(self, rows: Any) -> NDArray[Any]:
        return self._outputs_on_table(pd.DataFrame(rows))

    def answers(self, rows: Any) -> NDArray[Any]:
        methods = ["predict_proba", "decision_function", "predict"]
        method = next(name for name in methods if hasattr(self.estimator, name))
        try:
            scores = np.asarray(getattr(self.estimator, method)(rows))
        except ValueError as error:
            cause = str(error).partition("\n")[0]
            advice = " Fill in missing cells, or give missing=0." if "NaN" in cause else ""
            name = type(self.estimator).__name__
            raise InputError(f"{name} itself refuses these inputs: {cause}{advice}") from error
        return _with_label_on_top(self.estimator, rows, scores, method == "predict_proba")


def _with_label_on_top(
    estimator: Any, rows: Any, scores: NDArray[Any], are_probabilities: bool
) -> NDArray[Any]:
    """Where the label is not the top score, as in an SVC, dxrun lifts its class just above it."""
    classes = getattr(estimator, "classes_", None)
    if not isinstance(classes, np.ndarray) or scores.shape[1:] != classes.shape:
        return scores
    labels = np.asarray(estimator.predict(rows))
    if labels.ndim != 1:
        return scores
    lifted = scores.astype(np.float64)
    for row, given in zip(lifted, (labels[:, None] == classes).argmax(1), strict=True):
        if row.argmax() == given:
            continue
        top = np.log(row.max()) if are_probabilities else row.max()
        top += 0.01 * max(1, abs(top))
        row[given] = np.exp(top) if are_probabilities else top
        if are_probabilities:
            row[:] = row / row.sum()
    return lifted
