"""A SIMD vector type for Numba, and the CPU meaning of the kernels' primitives.

Kernel helpers are written for one GPU thread. On the CPU the same source runs on `Lanes`, one
lane for each of several neighbouring threads, so it is vectorised by construction and 32-bit
values are never widened. LLVM maps the vectors to whatever instruction set the machine has.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils

_FEATURES = numba.config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()
COUNT = 16 if "+avx512f" in _FEATURES else 8

_INDEX = ir.IntType(32)
PRIMITIVES: dict[str, Any] = {"LANES": COUNT, "SCRATCH_STRIDE": COUNT, "KEEPS_ROWS": True}


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@extending.register_model(Lanes)
class _Model(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, COUNT))


def _element(kind: Any) -> Any:
    return kind.dtype if isinstance(kind, Lanes) else types.unliteral(kind)


def _common(*kinds: Any) -> Any:
    """The type of an operation: scalars adapt to vectors, and vectors must agree."""
    vectors = {kind for kind in kinds if isinstance(kind, Lanes)}
    if not vectors:
        return max(map(_element, kinds), key=lambda k: (isinstance(k, types.Float), k.bitwidth))
    common = vectors.pop()
    has_float = any(isinstance(_element(kind), types.Float) for kind in kinds)
    if vectors or has_float != isinstance(common.dtype, types.Float):
        raise numba.TypingError(f"cast explicitly between {kinds}")
    return common


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INDEX, COUNT), order))


def _convert(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    old, new = _element(source), _element(target)
    wanted = context.get_value_type(target)
    if not isinstance(source, Lanes):
        value = context.cast(builder, value, source, new)
        if not isinstance(target, Lanes):
            return value
        single = builder.insert_element(wanted(None), value, _INDEX(0))
        return _shuffle(builder, single, single, [0] * COUNT)
    if wanted == value.type:
        return value
    if isinstance(old, types.Float) and isinstance(new, types.Float):
        name = "fpext" if new.bitwidth > old.bitwidth else "fptrunc"
    elif isinstance(old, types.Float):
        name = "fptosi" if new.signed else "fptoui"
    elif isinstance(new, types.Float):
        name = "sitofp" if old.signed else "uitofp"
    else:
        name = "trunc" if new.bitwidth < old.bitwidth else "sext" if old.signed else "zext"
    return getattr(builder, name)(value, wanted)


def _converted(context: Any, builder: Any, values: Any, kinds: Any) -> list[Any]:
    common = _common(*kinds)
    return [_convert(context, builder, *pair, common) for pair in zip(values, kinds, strict=True)]


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Call an LLVM intrinsic that is overloaded on `result`."""
    scalar = getattr(result, "element", result)
    suffix = ("" if scalar is result else f"v{COUNT}") + scalar.intrinsic_name
    shape = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.{suffix}")
    return builder.call(function, values)


def _compare(builder: Any, symbol: str, element: Any, left: Any, right: Any) -> Any:
    if isinstance(element, types.Float):
        return builder.fcmp_ordered(symbol, left, right)
    return (builder.icmp_signed if element.signed else builder.icmp_unsigned)(symbol, left, right)


def _define_operator(function: Any, on_integers: str, on_floats: str | None = None) -> None:
    """Give `Lanes` an operator: two builder methods, or one comparison symbol."""

    def typer(left: Any, right: Any) -> Any:
        if isinstance(left, Lanes) or isinstance(right, Lanes):
            return _common(left, right) if on_floats else Lanes(types.boolean)
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = _element(_common(*signature.args))
        values = _converted(context, builder, values, signature.args)
        if on_floats is None:
            return _compare(builder, on_integers, element, *values)
        name = on_floats if isinstance(element, types.Float) else on_integers
        return getattr(builder, name)(*values)

    extending.type_callable(function)(lambda _: typer)
    for pair in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        extending.lower_builtin(function, *pair)(lower)


for _name, _methods in {
    "add": ("add", "fadd"),
    "sub": ("sub", "fsub"),
    "mul": ("mul", "fmul"),
}.items():
    _define_operator(getattr(operator, _name), *_methods)
    _define_operator(getattr(operator, f"i{_name}"), *_methods)
_define_operator(operator.truediv, "sdiv", "fdiv")
_define_operator(operator.or_, "or_", "or_")
_define_operator(operator.and_, "and_", "and_")
for _name, _symbol in {
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "eq": "==",
    "ne": "!=",
}.items():
    _define_operator(getattr(operator, _name), _symbol)


def _primitive(name: str, result: Callable[..., Any]) -> Callable[[Any], Any]:
    """Register `emit(context, builder, kinds, values)`, whose type is `result(*kinds)`."""

    def register(emit: Any) -> Any:
        def typer(_: Any, *kinds: Any) -> Any:
            def lower(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
                return emit(context, builder, kinds, cgutils.unpack_tuple(builder, packed[0]))

            return result(*kinds)(types.StarArgTuple.from_types(kinds)), lower

        PRIMITIVES[name] = extending.intrinsic(typer)
        return emit

    return register


def _vector_at(context: Any, builder: Any, kinds: Any, values: Any) -> tuple[Any, int]:
    index = context.cast(builder, values[1], kinds[1], types.intp)
    vector = context.get_value_type(Lanes(kinds[0].dtype))
    address = builder.bitcast(builder.gep(values[0], [index]), vector.as_pointer())
    return address, kinds[0].dtype.bitwidth // 8


def _first_lanes(context: Any, builder: Any, count: Any, kind: Any) -> Any:
    limit = _convert(context, builder, count, kind, Lanes(types.int32))
    return builder.icmp_signed("<", limit.type(list(range(COUNT))), limit)


class _Unchanging(types.CPointer):  # type: ignore[misc]
    """A pointer to memory that the kernel never writes, so loads may leave loops that store."""

    def __init__(self, dtype: Any) -> None:
        super().__init__(dtype)
        self.name = f"const {dtype}*"


extending.register_model(_Unchanging)(extending.models.PointerModel)


@extending.lower_builtin(operator.getitem, _Unchanging, types.Integer)  # type: ignore[untyped-decorator]
def _read_unchanging(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    value = builder.load(builder.gep(values[0], [values[1]]))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@_primitive("unchanging", lambda array, *_: _Unchanging(array.dtype))
@_primitive("address", lambda array, *_: types.CPointer(array.dtype))
def _address(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    array = context.make_array(kinds[0])(context, builder, values[0])
    if len(values) == 1:
        return array.data
    row = context.cast(builder, values[1], kinds[1], types.intp)
    return builder.gep(array.data, [builder.mul(row, builder.extract_value(array.shape, 1))])


@_primitive("load", lambda array, _: Lanes(array.dtype))
def _load(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    address, alignment = _vector_at(context, builder, kinds, values)
    return builder.load(address, align=alignment)


@_primitive("load_first", lambda array, *_: Lanes(array.dtype))
def _load_first(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    address, alignment = _vector_at(context, builder, kinds, values)
    vector = context.get_value_type(Lanes(kinds[0].dtype))
    result = cgutils.alloca_once(builder, vector)
    # Without AVX-512 a masked load of bytes is slow, so only the end of a row takes it.
    whole = builder.icmp_signed(">=", values[2], values[2].type(COUNT))
    with builder.if_else(whole, likely=True) as (full, partial):
        with full:
            builder.store(builder.load(address, align=alignment), result)
        with partial:
            used = _first_lanes(context, builder, values[2], kinds[2])
            operands = address, _INDEX(alignment), used, vector(None)
            builder.store(_call(builder, "masked.load", vector, *operands), result)
    return builder.load(result)


@_primitive("load_even", lambda array, *_: Lanes(array.dtype))
def _load_even(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    at, count = (context.cast(builder, values[i], kinds[i], types.intp) for i in (1, 2))
    spanned, halves = builder.sub(builder.add(count, count), count.type(1)), []
    for skip in at.type(0), at.type(COUNT):
        half = values[0], builder.add(at, skip), builder.sub(spanned, skip)
        halves.append(_load_first(context, builder, (kinds[0], types.intp, types.intp), half))
    return _shuffle(builder, halves[0], halves[1], list(range(0, 2 * COUNT, 2)))


@_primitive("gather", lambda array, _: Lanes(array.dtype))
def _gather(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    result = context.get_value_type(Lanes(kinds[0].dtype))(None)
    for position in map(_INDEX, range(COUNT)):
        address = builder.gep(values[0], [builder.extract_element(values[1], position)])
        result = builder.insert_element(result, builder.load(address), position)
    return result


@_primitive("gather_of_four", lambda array, *_: Lanes(array.dtype))
def _gather_of_four(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    """Four calls share their loads, each of four neighbours at once, and then only transpose."""
    four = ir.VectorType(context.get_value_type(kinds[0].dtype), 4)
    parts = []
    for position in map(_INDEX, range(COUNT)):
        address = builder.gep(values[0], [builder.extract_element(values[1], position)])
        parts.append(builder.load(builder.bitcast(address, four.as_pointer()), align=1))
    while len(parts) > 1:
        both = ir.VectorType(_INDEX, 2 * parts[0].type.count)(list(range(2 * parts[0].type.count)))
        parts = [
            builder.shuffle_vector(a, b, both) for a, b in zip(parts[::2], parts[1::2], strict=True)
        ]
    result = _shuffle(builder, parts[0], parts[0], list(range(0, 4 * COUNT, 4)))
    for which in 1, 2, 3:
        option = _shuffle(builder, parts[0], parts[0], list(range(which, 4 * COUNT, 4)))
        result = builder.select(
            builder.icmp_signed("==", values[2], values[2].type(which)), option, result
        )
    return result


@_primitive("lane_numbers", lambda: Lanes(types.int32))
def _lane_numbers(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    return ir.VectorType(_INDEX, COUNT)(list(range(COUNT)))


@_primitive("store_first", lambda *_: types.none)
def _store_first(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    address, alignment = _vector_at(context, builder, kinds, values)
    value = _convert(context, builder, values[2], kinds[2], Lanes(kinds[0].dtype))
    whole = builder.icmp_signed(">=", values[3], values[3].type(COUNT))
    with builder.if_else(whole, likely=True) as (full, partial):
        with full:
            builder.store(value, address, align=alignment)
        with partial, cgutils.for_range(builder, values[3]) as loop:
            target = builder.gep(builder.bitcast(address, values[0].type), [loop.index])
            builder.store(builder.extract_element(value, loop.index), target)
    return context.get_dummy_value()


@_primitive("store", lambda *_: types.none)
def _store(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    address, alignment = _vector_at(context, builder, kinds, values)
    value = _convert(context, builder, values[2], kinds[2], Lanes(kinds[0].dtype))
    builder.store(value, address, align=alignment)
    return context.get_dummy_value()


@_primitive("barrier", lambda *_: types.none)
def _barrier(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    return context.get_dummy_value()


@_primitive("opaque", _element)
def _opaque(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    shape = ir.FunctionType(values[0].type, [values[0].type])
    return builder.call(ir.InlineAsm(shape, "", "=r,0"), values, attrs=("nounwind", "readnone"))


@_primitive("fill", lambda value: Lanes(_element(value)))
def _fill(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    return _convert(context, builder, values[0], kinds[0], Lanes(_element(kinds[0])))


@_primitive("first_lanes", lambda _: Lanes(types.boolean))
def _mask_of_first(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    return _first_lanes(context, builder, values[0], kinds[0])


@_primitive("lane", lambda vector, _: vector.dtype)
def _lane(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    return builder.extract_element(*values)


@_primitive("all_lanes", lambda _: types.boolean)
def _all_lanes(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    bits = builder.bitcast(values[0], ir.IntType(COUNT))
    return builder.icmp_signed("==", bits, bits.type(-1))


def _selected(flag: Any, *options: Any) -> Any:
    common = _common(*options)
    return Lanes(_element(common)) if isinstance(flag, Lanes) else common


@_primitive("select", _selected)
def _select(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    options = [_convert(context, builder, values[i], kinds[i], _selected(*kinds)) for i in (1, 2)]
    return builder.select(values[0], *options)


@_primitive("minus_product", _common)
def _minus_product(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    start, left, right = _converted(context, builder, values, kinds)
    return _call(builder, "fmuladd", start.type, builder.fneg(left), right, start)


def _pick(builder: Any, symbol: str, element: Any, left: Any, right: Any) -> Any:
    return builder.select(_compare(builder, symbol, element, left, right), left, right)


def _define_extreme(name: str, symbol: str) -> None:
    @_primitive(name, _common)
    def extreme(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
        pick = functools.partial(_pick, builder, symbol, _element(_common(*kinds)))
        return functools.reduce(pick, _converted(context, builder, values, kinds))


def _define_unary(name: str, instruction: str) -> None:
    @_primitive(name, _common)
    def unary(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
        return _call(builder, instruction, values[0].type, values[0])


def _define_reduction(name: str, combine: Callable[..., Any]) -> None:
    @_primitive(name, _element)
    def reduction(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
        value = values[0]
        for bit in reversed(range(COUNT.bit_length() - 1)):
            other = _shuffle(builder, value, value, [i ^ 1 << bit for i in range(COUNT)])
            value = combine(builder, kinds[0].dtype, value, other)
        return builder.extract_element(value, _INDEX(0))


_define_extreme("max", ">")
_define_extreme("min", "<")
_define_unary("abs", "fabs")
_define_unary("sqrt", "sqrt")
_define_unary("floor", "floor")
_define_unary("rint", "rint")


@_primitive("inverse_sqrt", _common)
def _inverse_sqrt(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    """Fast-math flags let LLVM take the machine's estimate and one Newton step."""
    root = _call(builder, "sqrt", values[0].type, values[0])
    root.fastmath.add("afn")
    root.fastmath.add("contract")
    return builder.fdiv(root.type([1.0] * COUNT), root, flags=["afn", "arcp", "contract"])


_define_reduction("lane_min", lambda builder, *rest: _pick(builder, "<", *rest))
_define_reduction("lane_sum", lambda builder, _, left, right: builder.fadd(left, right))


@_primitive("running_sum", _common)
def _running_sum(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    value = values[0]
    for bit in range(COUNT.bit_length() - 1):
        shifted = [COUNT + i - (1 << bit) for i in range(COUNT)]
        value = builder.add(value, _shuffle(builder, value.type(None), value, shifted))
    return value


@functools.cache
def cast_to(dtype: type[np.generic]) -> Any:
    """What a call such as `np.float32(x)` means in a kernel, for scalars and vectors alike."""
    element = numba.from_dtype(np.dtype(dtype))

    def result(kind: Any) -> Any:
        return Lanes(element) if isinstance(kind, Lanes) else element

    @_primitive(dtype.__name__, result)
    def cast(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
        return _convert(context, builder, values[0], kinds[0], result(kinds[0]))

    return PRIMITIVES[dtype.__name__]


for _dtype in np.int32, np.uint32, np.int64, np.float32, np.float64:
    cast_to(_dtype)
