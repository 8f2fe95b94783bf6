"""Explicit vector arithmetic for compiled loops.

LLVM's own vectoriser handles neither an exponential nor an argmax, and will not keep sums in
registers across a loop over sparse entries. A `Pack` is an LLVM vector of floats, which LLVM maps
onto the registers that the host has. It supports + − × ÷, negation and `abs`, with packs or
scalars. A pack of unsigned integers supports & | ^ << >> instead.

Loads and stores take a flat offset into a C-contiguous array, and check no bounds.
"""

import math
import operator
import platform
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    overload,
    register_model,
    type_callable,
)

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES


def has_feature(name: str) -> bool:
    """Whether the processor that Numba compiles for has it, by LLVM's name."""
    return f"+{name}" in _FEATURES.split(",")


IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
#: The width and the number of the vector registers. SSE and Arm's NEON are 16 bytes wide.
REGISTER_BYTES = 64 if has_feature("avx512f") else 32 if has_feature("avx") else 16
REGISTERS = 16 if IS_X86 and REGISTER_BYTES < 64 else 32
#: The float64 values in one pack.
LANES = REGISTER_BYTES // 8
# Two multiply-add units with a latency of four cycles need eight independent sums.
WIDE_BYTES = 8 * REGISTER_BYTES

# For each width of float: the bits of its fraction, the terms that bring 2^r on [−½, ½] to its last
# bits, and a limit on exponents that keeps later products clear of slow subnormals.
_EXP2 = {32: (23, 6, 64.0), 64: (52, 12, 512.0)}


class Pack(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Pack({dtype}, {lanes})")


@register_model(Pack)
class _PackModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, pack: Pack) -> None:
        element = manager.lookup(pack.dtype).get_value_type()
        super().__init__(manager, pack, ir.VectorType(element, pack.lanes))


def as_pack(context: Any, builder: Any, value: Any, kind: Any, pack: Pack) -> Any:
    if isinstance(kind, Pack):
        return value
    vector = context.get_value_type(pack)(ir.Undefined)
    scalar = context.cast(builder, value, kind, pack.dtype)
    first = builder.insert_element(vector, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, vector, ir.VectorType(ir.IntType(32), pack.lanes)(None))


def _lanewise(function: Any, arity: int, emit: Callable[..., Any], scalar: bool = False) -> None:
    """Define `function` on packs, with scalars among its arguments spread over the lanes."""

    def result_type(*kinds: Any) -> Any:
        packs = [kind for kind in kinds if isinstance(kind, Pack)]
        return (packs[0].dtype if scalar else packs[0]) if packs else None

    typers = {
        1: lambda a: result_type(a),
        2: lambda a, b: result_type(a, b),
        4: lambda a, b, c, d: result_type(a, b, c, d),
    }
    type_callable(function)(lambda context: typers[arity])

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pack = next(kind for kind in signature.args if isinstance(kind, Pack))
        arguments = zip(values, signature.args, strict=True)
        return emit(builder, *(as_pack(context, builder, *each, pack) for each in arguments))

    others = [types.Any] * (arity - 1)
    lower_builtin(function, Pack, *others)(lower)
    if arity == 2:
        lower_builtin(function, types.Number, Pack)(lower)


def _stub(name: str) -> Any:
    def stub(*arguments: Any) -> Any:
        raise TypeError(f"{name} works only inside compiled code")

    stub.__name__ = stub.__qualname__ = name
    return stub


def _are_numbers(*kinds: Any) -> bool:
    return all(isinstance(kind, types.Number) for kind in kinds)


def _bits(vector: Any) -> int:
    return 32 if isinstance(vector.type.element, ir.FloatType) else 64


def _where_greater(builder: Any, a: Any, b: Any, chosen: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), chosen, otherwise)


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return _where_greater(builder, a, b, a, b)


def _minimum(builder: Any, a: Any, b: Any) -> Any:
    return _where_greater(builder, b, a, a, b)


def _absolute(builder: Any, vector: Any) -> Any:
    name = f"llvm.fabs.v{vector.type.count}f{_bits(vector)}"
    kind = ir.FunctionType(vector.type, [vector.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [vector])


def _least_normal(builder: Any, vector: Any) -> Any:
    return vector.type(float(np.finfo(f"float{_bits(vector)}").tiny))


def _largest(builder: Any, vector: Any) -> Any:
    name = f"llvm.vector.reduce.fmax.v{vector.type.count}f{_bits(vector)}"
    kind = ir.FunctionType(vector.type.element, [vector.type])
    reduce = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(reduce, [vector], fastmath=("nnan",))


def _exp2_series(terms: int) -> list[float]:
    """Taylor's, economised: a Chebyshev polynomial folds the next terms in. It stays exact at 0."""
    series = np.array([math.log(2) ** power / math.factorial(power) for power in range(terms + 2)])
    for degree in (terms, terms - 1):
        basis = np.polynomial.Chebyshev.basis(degree, (-0.5, 0.5))
        folded = basis.convert(kind=np.polynomial.Polynomial).coef
        series[1 : degree + 2] -= series[degree + 1] / folded[-1] * folded
    return [float(each) for each in series[:terms]]


def _exp2(builder: Any, x: Any) -> Any:
    """2^x = 2^k · 2^r with k whole and |r| ≤ ½; k is added straight onto the exponent's bits.

    x must not be above 64.
    """
    fraction_bits, terms, limit = _EXP2[_bits(x)]
    integers = ir.VectorType(ir.IntType(_bits(x)), x.type.count)
    x = _maximum(builder, x, x.type(-limit))
    # Adding this pushes the fraction out, and leaves k in the low bits.
    rounder = x.type(1.5 * 2.0**fraction_bits)
    shifted = builder.fadd(x, rounder)
    r = builder.fsub(x, builder.fsub(shifted, rounder))
    series = [x.type(each) for each in _exp2_series(terms)]
    value = series.pop()
    while series:
        value = builder.fadd(builder.fmul(value, r, flags=_FUSE), series.pop(), flags=_FUSE)
    exponent = builder.shl(builder.bitcast(shifted, integers), integers(fraction_bits))
    return builder.bitcast(builder.add(builder.bitcast(value, integers), exponent), x.type)


_FUSE = ("contract",)
exp2 = _stub("exp2")
maximum = _stub("maximum")
minimum = _stub("minimum")
#: The least positive number that is not subnormal, in a pack of the same kind as the argument.
least_normal = _stub("least_normal")
#: The largest lane, as a scalar.
largest = _stub("largest")
#: where_greater(a, b, chosen, otherwise)
where_greater = _stub("where_greater")
#: 0, 1, 2, … in a pack of the same kind as the argument.
lane_numbers = _stub("lane_numbers")

_lanewise(operator.add, 2, lambda builder, a, b: builder.fadd(a, b, flags=_FUSE))
_lanewise(operator.sub, 2, lambda builder, a, b: builder.fsub(a, b, flags=_FUSE))
_lanewise(operator.mul, 2, lambda builder, a, b: builder.fmul(a, b, flags=_FUSE))
_lanewise(operator.truediv, 2, lambda builder, a, b: builder.fdiv(a, b))
_lanewise(operator.neg, 1, lambda builder, a: builder.fneg(a))
_lanewise(operator.and_, 2, lambda builder, a, b: builder.and_(a, b))
_lanewise(operator.or_, 2, lambda builder, a, b: builder.or_(a, b))
_lanewise(operator.xor, 2, lambda builder, a, b: builder.xor(a, b))
_lanewise(operator.lshift, 2, lambda builder, a, b: builder.shl(a, b))
_lanewise(operator.rshift, 2, lambda builder, a, b: builder.lshr(a, b))
_lanewise(abs, 1, _absolute)
_lanewise(least_normal, 1, _least_normal)
_lanewise(minimum, 2, _minimum)
_lanewise(exp2, 1, _exp2)
_lanewise(maximum, 2, _maximum)
overload(minimum)(lambda a, b: (lambda a, b: min(a, b)) if _are_numbers(a, b) else None)
overload(maximum)(lambda a, b: (lambda a, b: max(a, b)) if _are_numbers(a, b) else None)
_lanewise(largest, 1, _largest, scalar=True)
_lanewise(where_greater, 4, _where_greater)
_lanewise(lane_numbers, 1, lambda builder, a: a.type([float(i) for i in range(a.type.count)]))


def _address(context: Any, builder: Any, signature: Any, values: Any, pack: Pack) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    pointer = context.get_value_type(pack).as_pointer()
    return builder.bitcast(builder.gep(data, [values[1]]), pointer)


def sized(lanes_for: Callable[[int], int]) -> tuple[Any, Any]:
    """`load(array, offset)` and `fill(array, scalar)`, given the lanes for an entry's bytes."""

    def pack_for(array: Any) -> Pack:
        return Pack(array.dtype, lanes_for(array.dtype.bitwidth // 8))

    def load(typing: Any, array: Any, offset: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            address = _address(context, builder, signature, values, signature.return_type)
            return builder.load(address, align=4)

        return pack_for(array)(array, types.intp), emit

    def fill(typing: Any, array: Any, scalar: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return as_pack(context, builder, values[1], scalar, signature.return_type)

        return pack_for(array)(array, scalar), emit

    return intrinsic(load), intrinsic(fill)


def _store(typing: Any, array: Any, offset: Any, pack: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, pack), align=4)

    return types.none(array, types.intp, pack), emit


def _wide_lanes(typing: Any, array: Any) -> Any:
    lanes = 8 * WIDE_BYTES // array.dtype.bitwidth
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, lanes)


def _lanes_below(typing: Any, pack: Any, limit: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        limits = as_pack(context, builder, values[1], limit, pack)
        bits = builder.bitcast(builder.fcmp_ordered("<", values[0], limits), ir.IntType(pack.lanes))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(pack, limit), emit


def _prefetch(typing: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        # To be read, kept in every level of the cache, and data rather than code.
        builder.call(hint, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return types.none(array, types.intp), emit


def _shaped(typing: Any, flat: Any, lines: Any, width: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(flat)(context, builder, values[0])
        view = context.make_array(signature.return_type)(context, builder)
        strides = [builder.mul(values[2], source.itemsize), source.itemsize]
        layout = {"shape": values[1:], "strides": strides, "itemsize": source.itemsize}
        context.populate_array(view, data=source.data, meminfo=None, **layout)
        return view._getvalue()  # noqa: SLF001

    return flat.copy(ndim=2)(flat, types.intp, types.intp), emit


load, fill = sized(lambda itemsize: REGISTER_BYTES // itemsize)
load_wide, fill_wide = sized(lambda itemsize: WIDE_BYTES // itemsize)
#: wide_lanes(array) is a constant to the compiler, which `array.itemsize` is not.
wide_lanes: Any = intrinsic(_wide_lanes)
#: lanes_below(pack, limit) is an integer with a bit for each lane that is below the limit.
lanes_below: Any = intrinsic(_lanes_below)
#: shaped(flat, lines, width) views its beginning as a matrix. `reshape` takes longer to compile.
shaped: Any = intrinsic(_shaped)
store: Any = intrinsic(_store)
#: prefetch(array, offset) asks for that entry's cache line, and does not wait for it.
prefetch: Any = intrinsic(_prefetch)
