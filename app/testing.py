"""The checks that every operator must pass, built in or not.

def test_my_operator():
    check_operator(MyOperator(threshold=3))
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from oddflow.api import operator as make
from oddflow.engine import parallel
from oddflow.engine.context import Context
from oddflow.engine.model import AnomalyModel, ClusterModel, Model, ModelSpec
from oddflow.engine.operator import Operator
from oddflow.engine.ports import Port, Spec, Value, spec_of
from oddflow.engine.schema import Schema
from oddflow.engine.storage import model_file
from oddflow.engine.table import Table

_GAP_ROW = 7


def sample_table() -> Table:
    """Synthetic: `serial` (id), `a`, `b`, `c` and `odd` (label), in 240 rows with one gap."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(240, 3)) + np.repeat([[0, 0, 0], [6, 6, 0], [0, 6, 6]], 80, axis=0)
    odd = np.arange(240) % 40 == 20
    values[odd] += rng.normal(scale=8, size=(6, 3))
    values[_GAP_ROW, 1] = np.nan
    frame = pl.DataFrame(values, schema=["a", "b", "c"], nan_to_null=True).with_columns(
        serial=pl.int_range(240).cast(pl.String).str.zfill(4), odd=pl.Series(odd).cast(pl.Int64)
    )
    return Table(frame, {"serial": "id", "odd": "label"})


def check_operator(operator: Operator, **inputs: Any) -> None:
    """Raise `AssertionError` if `operator` breaks a rule that users rely on.

    A required input that is not given is `sample_table()`, or a model trained on it.
    """
    ports = operator.ports.inputs
    values = {name: ports[name].take(value) for name, value in inputs.items()}
    values |= {
        n: _sample(port) for n, port in ports.items() if n not in values and not port.optional
    }
    _check_documented(operator)
    before = {name: _contents(value) for name, value in values.items()}
    planned = operator.check(_quiet(), {name: spec_of(value) for name, value in values.items()})
    outputs = _run(operator, values)
    with parallel.at_most(1):
        again = _run(operator, values)
    for name, value in values.items():
        _assert_same(_contents(value), before[name], f"input {name} was changed")
    for name, value in outputs.items():
        assert isinstance(value, operator.ports.outputs[name].type), f"{name} has another type"
        _check_planned(name, planned[name], value)
        _assert_same(_contents(again[name]), _contents(value), f"{name} is not repeatable")
    table = values.get("exa")
    if not isinstance(table, Table):
        return
    if operator.row_wise and isinstance(whole := outputs.get("exa"), Table):
        halves = [_run(operator, values | {"exa": half})["exa"] for half in _halves(table)]
        _assert_same(pl.concat(map(_contents, halves)), whole.frame, "it is not row-wise")
    for model in outputs.values():
        if isinstance(model, Model) and not any(model is value for value in values.values()):
            _check_model(model, table, outputs.get("exa"))


def _check_documented(operator: Operator) -> None:
    assert operator.summary(), "the class has no docstring"
    for parameter in operator.parameters().values():
        assert parameter.help, f"parameter {parameter.name} has no docstring"
    for port in (*operator.ports.inputs.values(), *operator.ports.outputs.values()):
        assert port.help, f"port {port.name} is not annotated with what it carries"


def _check_planned(name: str, spec: Spec, value: Value) -> None:
    if isinstance(spec, Schema) and isinstance(value, Table):
        planned, actual = ([(c.name, c.kind, c.role) for c in s] for s in (spec, value.schema))
        agrees = planned == actual if spec.complete else set(planned) <= set(actual)
        assert agrees, f"{name} was planned as {planned} but is {actual}"
    else:
        assert isinstance(spec, ModelSpec) and isinstance(value, spec.type), f"{name} is misplanned"
        assert spec.adds in (None, value.adds), f"{name} adds {value.adds}, not {spec.adds}"


def _check_model(model: Model, training: Table, result: Value | None) -> None:
    with TemporaryDirectory() as folder:
        file = Path(folder, "stored.oddmodel")
        model_file.store_model(model, file)
        loaded = model_file.load_model(file)
    assert loaded == model, "the model changes when it is stored"
    applied = _apply(loaded, training)
    for role in model.adds or ():
        if isinstance(result, Table) and (trained := result.result(role)) is not None:
            assert trained.equals(applied[trained.name]), f"training gave another {role}"
    if model.row_wise:
        pieces = [_apply(loaded, piece).frame for piece in _halves(training)]
        _assert_same(pl.concat(pieces), applied.frame, "a row's result depends on its batch")
    mirrored = _apply(loaded, training.select(training.columns[::-1]))
    _assert_same(mirrored.select(applied.columns).frame, applied.frame, "column order matters")
    if isinstance(model, AnomalyModel):
        assert len(applied) == len(training), "rows vanished"
        scores = applied.result("score")
        assert scores is not None and scores.is_finite().all(), "a score is not finite"
        _check_continuous(model, training)
        with parallel.working():
            explanation = model.explain(training, _quiet())
        for name, reason in explanation.items():
            assert len(reason.term) == len(training) and (reason.term >= 0).all(), (
                f"bad reason {name}"
            )


def _check_continuous(model: AnomalyModel, training: Table) -> None:
    """Another processor rounds differently, which must change no score beyond rounding."""
    raw = Table(training.in_original_units().frame)
    scores = _apply(model, raw).result("score")
    assert scores is not None
    floats = [raw[name] for name in raw.columns if raw[name].dtype == pl.Float64]
    rng = np.random.default_rng(0)
    for ways in ([np.inf], [-np.inf], [np.inf, -np.inf]):
        nudged = (
            pl.Series(
                c.name, np.nextafter(c.to_numpy(), rng.choice(ways, len(c))), nan_to_null=True
            )
            for c in floats
        )
        moved = _apply(model, Table(raw.frame.with_columns(nudged)))[scores.name]
        assert np.allclose(moved.to_numpy(), scores.to_numpy(), 1e-6, 1e-6, equal_nan=True), (
            "a score jumps when the last bit of a value changes"
        )


def _sample(port: Port) -> Value:
    if issubclass(port.type, Table):
        return sample_table()
    key, output = (
        ("k_means", "clu") if issubclass(port.type, ClusterModel) else ("gaussian_detector", "mod")
    )
    return _run(make(key), {"exa": sample_table()})[output]


def _run(operator: Operator, inputs: dict[str, Value]) -> dict[str, Value]:
    with parallel.working():
        return dict(operator.execute(_quiet(), inputs)._asdict())


def _apply(model: Model, table: Table) -> Table:
    with parallel.working():
        return model.apply(table, _quiet())


def _halves(table: Table) -> list[Table]:
    return [table.take(slice(1)), table.take(slice(1, None))]


def _contents(value: Value) -> pl.DataFrame:
    if isinstance(value, Model):
        return pl.DataFrame({"digest": [value.digest()]})
    return pl.read_ipc(value.frame.write_ipc(None).getvalue())  # shares no memory with the table


def _assert_same(actual: pl.DataFrame, expected: pl.DataFrame, message: str) -> None:
    try:
        assert_frame_equal(actual, expected, check_exact=True)
    except AssertionError as error:
        raise AssertionError(f"{message}: {error}") from None


def _quiet() -> Context:
    def hear(problem: Any) -> None:
        assert problem.severity != "error", problem.message

    return Context(on_problem=hear)
