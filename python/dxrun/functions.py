"""A plain function as a model, and what all models share that run as they are."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomli_w
from numpy.typing import NDArray

from dxrun.estimators import Estimator
from dxrun.inputs import EXAMPLES, Inputs, Rows
from dxrun.pickling import dumps
from dxrun.program import InputError
from dxrun.worker.models import Form, Model, as_numbers, chosen_output, holds_floats, is_tensor
from dxrun.worker.rows import GAP

FLOAT, BYTE, INT64, TEXT, DOUBLE = 1, 2, 7, 8, 11  # as ONNX numbers its types


def save_model(model: Model, path: Path, description: Mapping[str, Any]) -> Path:
    """src/model/python_model.cpp reads the description."""
    model.description = tomli_w.dumps(description)
    try:
        path.write_bytes(dumps(model))
    except Exception as error:
        raise InputError(
            f"cannot be sent to the ranks, since it does not pickle: {error}"
        ) from error
    return path


def first_that_runs(attempts: Iterator[tuple[Model, NDArray[Any]]]) -> tuple[Model, NDArray[Any]]:
    """Of ways to give a model its inputs, each with some of them."""
    problems: list[object] = []
    for model, examples in attempts:
        try:
            if model.pass_on(examples[:1]).outputs:
                return model, examples
            problems.append("it gives no array")
        except Exception as error:
            problems.append(error)
    problem = problems[0] if problems else "the shape of the inputs is not known"
    raise InputError(f"it does not run on these inputs ({problem}); input_shape= gives a shape")


def _column_ports(table: pd.DataFrame) -> list[dict[str, Any]]:
    ports = []
    for name, column in table.items():
        port: dict[str, Any] = {"name": str(name).replace("%", "%25"), "dims": [0, 1]}
        is_category = isinstance(column.dtype, pd.CategoricalDtype)
        values = column.cat.categories if is_category else column.dropna()
        if values.dtype.kind not in "biuf":
            texts = sorted(set(values.astype(str))) + [GAP] * bool(column.isna().any())
            port |= {"type": TEXT, "texts": texts}
        else:
            port |= {"type": DOUBLE} | ({"codes": [*map(float, values)]} if is_category else {})
        ports.append(port)
    return ports


def forms(inputs: Inputs) -> Iterator[tuple[Form, NDArray[Any]]]:
    """First as the caller has given them, and then as an array or a tensor in their place."""
    if inputs.texts:
        yield Form((), str), np.array(inputs.texts[:EXAMPLES], object)
    if inputs.table is not None:
        types = dict(zip(inputs.columns, inputs.table.dtypes, strict=True))
        yield Form((len(types),), columns=types), inputs.table[:EXAMPLES].to_numpy(object)
    given = inputs.sample
    keeps_type = given is not None and not inputs.is_rescaled
    shapes = sorted(inputs.shapes, key=lambda one: not (keeps_type and one == given.shape[1:]))
    for shape in shapes:
        examples = inputs.examples(shape)
        if is_tensor(given):
            dtype = given.dtype if keeps_type or given.is_floating_point() else given.float().dtype
            yield Form(shape, dtype, given.device), examples
        yield Form(shape, as_numbers(given).dtype if keeps_type else np.float32), examples


class Function:
    tolerance = 1e-3
    gives_values = False  # nothing in a function says so
    classes: Sequence[str] = ()

    def __init__(self, function: Any, inputs: Inputs) -> None:
        attempts = ((Model(function, form), examples) for form, examples in forms(inputs))
        self.model, self.examples = first_that_runs(attempts)
        self.table = inputs.table

    @classmethod
    def of_estimator(cls, live: Estimator, inputs: Inputs) -> "Function":
        function = cls(live.answers_by_name if live.columns else live.answers, inputs)
        function.gives_values = live.gives_values
        if isinstance(classes := getattr(live.estimator, "classes_", None), np.ndarray):
            function.classes = [str(int(one) if one in (0, 1) else one) for one in classes]
        return function

    def _ports(self) -> list[dict[str, Any]]:
        form = self.model.form
        if form.dtype is str:
            return [{"name": "input", "type": TEXT, "dims": [0]}]
        if form.columns is not None and self.table is not None:
            return _column_ports(self.table)
        given = as_numbers(form.of(self.examples))
        kind = FLOAT
        if len(form.shape) == 1 and given.dtype.itemsize > 4:
            kind = DOUBLE
        elif len(form.shape) > 1 and given.dtype.kind in "iu":
            kind = BYTE  # It only keeps the values unscaled, so any range of integers fits.
        return [{"name": "input", "type": kind, "dims": [0, *form.shape]}]

    def save(self, path: Path, reason: str) -> Path:
        given = self.model.pass_on(self.examples[:1]).outputs
        names = [name for name, one in given.items() if holds_floats(one)]
        if not names:
            raise InputError("gives labels or whole numbers; have it give its scores, as floats")
        description = {"inputs": self._ports(), "outputs": [{"name": name} for name in names]}
        return save_model(
            self.model, path, description | {"reason": reason, "classes": self.classes}
        )

    def outputs(self, inputs: Rows, keys: Mapping[str, Any]) -> NDArray[Any]:
        columns = self.model.form.columns
        if isinstance(inputs, pd.DataFrame) and columns is not None:
            rows = inputs.set_axis(pd.Index(list(columns)), axis=1)
            passes = [self.model.call(rows[i : i + 1]) for i in range(len(rows))]
        else:
            given = np.array(inputs, object)[:, None] if isinstance(inputs, list) else inputs
            passes = [self.model.pass_on(row).outputs for row in np.asarray(given)]
        return np.array(
            [as_numbers(chosen_output(one, keys.get("output_name"))).ravel() for one in passes]
        )
