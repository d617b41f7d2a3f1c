"""Sixteen numbers that a kernel treats as one, and keeps in vector registers.

Numba vectorises simple loops, but cannot hold a tile of running sums in registers or turn
comparisons into a bit mask. These few operations map onto LLVM's portable vectors, which can.
Importing this module imports Numba.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16
EUCLIDEAN, SQUARED_EUCLIDEAN, MANHATTAN, CHEBYSHEV = range(4)

Lanes = Any
"""In annotations: a vector of LANES floats."""

Function = TypeVar("Function", bound=Callable[..., Any])


def inlined(function: Function) -> Function:
    """Decorate a part of a kernel, to be compiled into its caller so that lanes stay in registers.

    It counts no references, which is slow in an inner loop, and so it cannot make arrays.
    """
    bare = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    compiler: Any = njit
    options = {"forceinline": True, "error_model": "numpy", "fastmath": {"contract"}}
    return cast(Function, compiler(**options, **bare)(function))


def primitive(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's `intrinsic`: the definition returns a signature and a function that emits LLVM."""
    return cast(Callable[..., Any], intrinsic(definition))


class _LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        vector = ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES)
        super().__init__(manager, lanes, vector)  # type: ignore[no-untyped-call]


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _vector_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector = context.get_value_type(_LanesType(signature.args[0].dtype))
    return builder.bitcast(_address(context, builder, signature, arguments), vector.as_pointer())


def _spread(builder: Any, value: Any) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, LANES), None)
    first = builder.insert_element(blank, value, cgutils.int32_t(0))
    zeros = ir.Constant(ir.VectorType(cgutils.int32_t, LANES), None)
    return builder.shuffle_vector(first, blank, zeros)


@primitive
def column_at(_: Any, address: Any) -> Any:
    """The column that lies at an address, as an array of unknown length.

    So one kernel reads any number of columns in place. A tuple of arrays would be compiled anew
    for each width, and gathering them into a matrix costs as much as the work itself.
    """
    column = types.Array(types.float64, 1, "C")

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        array = context.make_array(column)(context, builder)
        array.data = builder.inttoptr(arguments[0], array.data.type)
        return array._getvalue()

    return column(address), emit


@primitive
def load(_: Any, array: Any, at: Any) -> Any:
    """The LANES values from flat position `at` of a contiguous array."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_vector_address(context, builder, *call), align=1)

    return _LanesType(array.dtype)(array, types.intp), emit


@primitive
def store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _vector_address(context, builder, signature, arguments)
        builder.store(arguments[2], address, align=1)

    return types.none(array, types.intp, _LanesType(array.dtype)), emit


@primitive
def repeat(_: Any, array: Any, at: Any) -> Any:
    """The value at flat position `at` of a contiguous array, in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(builder, builder.load(_address(context, builder, signature, arguments)))

    return _LanesType(array.dtype)(array, types.intp), emit


@primitive
def gather(_: Any, array: Any, at: Any, offsets: Any, first: Any) -> Any:
    """In each lane, the value at flat position `at + offsets[first + lane]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = _address(context, builder, signature, arguments)
        places = context.make_array(offsets)(context, builder, arguments[2]).data
        places = builder.gep(places, [arguments[3]])
        lanes = ir.Constant(context.get_value_type(signature.return_type), None)
        for lane in map(cgutils.int32_t, range(LANES)):
            value = builder.load(builder.gep(values, [builder.load(builder.gep(places, [lane]))]))
            lanes = builder.insert_element(lanes, value, lane)
        return lanes

    return _LanesType(array.dtype)(array, types.intp, offsets, types.intp), emit


@primitive
def zeros(_: Any, array: Any) -> Any:
    """Zero in every lane, in the precision of `array`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return _LanesType(array.dtype)(array), emit


@primitive
def within(_: Any, lanes: Any, limits: Any) -> Any:
    """A bit for each lane that is not above its limit. NaN is not above anything."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_unordered("<=", *arguments), ir.IntType(LANES))
        return builder.zext(bits, cgutils.intp_t)

    return types.intp(lanes, limits), emit


@primitive
def where_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then if left < right else otherwise`, lane by lane."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments[:2]), *arguments[2:])

    return then(left, right, then, otherwise), emit


@primitive
def constant(_: Any, value: Any) -> Any:
    """One number, in every lane."""
    return _LanesType(value)(value), lambda context, builder, _, given: _spread(builder, *given)


def _builtin(name: str) -> Any:
    @primitive
    def operation(_: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            vector = arguments[0].type
            full_name = f"llvm.{name}.v{LANES}{vector.element.intrinsic_name}"
            kind = ir.FunctionType(vector, [vector])
            return builder.call(builder.module.declare_intrinsic(full_name, fnty=kind), arguments)

        return lanes(lanes), emit

    return operation


magnitude, root = _builtin("fabs"), _builtin("sqrt")


@primitive
def unfused_square(_: Any, value: Any) -> Any:
    """One number squared and rounded. Fused into a sum, a² + b² would differ from b² + a²."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # Numba allows fusing only on instructions that have no flag of their own.
        return builder.fmul(arguments[0], arguments[0], flags=["nsz"])

    return value(value), emit


def _lane_by_lane(instruction: Callable[[Any, Any, Any], Any]) -> Any:
    @primitive
    def operation(_: Any, left: Any, right: Any) -> Any:
        return left(left, left), lambda context, builder, _, pair: instruction(builder, *pair)

    return operation


plus = _lane_by_lane(lambda code, a, b: code.fadd(a, b))
minus = _lane_by_lane(lambda code, a, b: code.fsub(a, b))
times = _lane_by_lane(lambda code, a, b: code.fmul(a, b))
least = _lane_by_lane(lambda code, a, b: code.select(code.fcmp_ordered("<", a, b), a, b))
greatest = _lane_by_lane(lambda code, a, b: code.select(code.fcmp_ordered(">", a, b), a, b))


@inlined
def fold(total: Lanes, one: Lanes, other: Lanes, measure: int) -> Lanes:
    """Add one column to some distances. Euclidean ones stay squared."""
    gap = minus(one, other)
    if measure < MANHATTAN:
        return plus(total, times(gap, gap))
    return plus(total, magnitude(gap)) if measure == MANHATTAN else greatest(total, magnitude(gap))
