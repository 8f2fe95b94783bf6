"""Inner products of rows in 16-bit integers, and the kernel values that they give.

A word is an int32 that holds two entries. One x86 instruction multiplies a register of words by
another and adds each pair's products, which is twice float32's rate, and exact. A uint32 holds four
bytes (see `narrow`), at twice the rate again. Six rows meet one panel of columns at a time, with
all their sums in registers.
"""

from typing import Any

import llvmlite.binding
from llvmlite import ir
from numba.extending import intrinsic

from maxmargin.compute.arrays import Array
from maxmargin.compute.jit import compiled
from maxmargin.compute.kernels.loops import TERMS_IN_FLOAT32, kernel_function
from maxmargin.compute.simd import (
    REGISTER_BYTES,
    REGISTERS,
    Pack,
    as_pack,
    has_feature,
    prefetch,
    sized,
    store,
)

#: The six rows' sums take three quarters of the registers, and a line of the panel one eighth.
ROWS, COLUMNS = 6, REGISTERS // 8 * REGISTER_BYTES // 4
HAS_VNNI = has_feature("avx512vnni")

_load, _fill = sized(lambda itemsize: COLUMNS)


def _register_products(builder: Any, sums: Any, left: Any, right: Any, are_bytes: bool) -> Any:
    words = sums.type
    if HAS_VNNI:
        # By name, since LLVM would split it into two instructions for fear of its latency.
        llvmlite.binding.initialize_native_asmparser()
        kind = ir.FunctionType(words, [words] * 3)
        name = "vpdpbusd" if are_bytes else "vpdpwssd"
        return builder.asm(kind, f"{name} $3, $2, $0", "=v,0,v,v", [sums, left, right], False)
    halves, wide = (ir.VectorType(ir.IntType(bits), 2 * words.count) for bits in (16, 32))
    products = builder.mul(*(builder.sext(builder.bitcast(v, halves), wide) for v in (left, right)))
    even, odd = (_lanes(builder, products, products, range(k, wide.count, 2)) for k in (0, 1))
    return builder.add(sums, builder.add(even, odd))


def _lanes(builder: Any, first: Any, second: Any, lanes: range) -> Any:
    return builder.shuffle_vector(
        first, second, ir.VectorType(ir.IntType(32), len(lanes))([*lanes])
    )


@intrinsic  # type: ignore[untyped-decorator]
def _add_products(typing: Any, sums: Any, word: Any, line: Any) -> Any:
    """Each of the sums, plus the products of the word's entries with those in its lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        size = REGISTER_BYTES // 4
        spread, parts = as_pack(context, builder, values[1], word, Pack(word, size)), []
        for first in range(0, COLUMNS, size):
            own, words = (_lanes(builder, v, v, range(first, first + size)) for v in values[::2])
            parts.append(_register_products(builder, own, spread, words, not word.signed))
        while len(parts) > 1:
            size *= 2
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [_lanes(builder, *pair, range(size)) for pair in pairs]
        return parts[0]

    return sums(sums, word, line), emit


@intrinsic  # type: ignore[untyped-decorator]
def _as_floats(typing: Any, sums: Any, more: Any, each: Any, like: Any) -> Any:
    """The sum of two packs of integers and a scalar, in the same floats as `like`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total = builder.add(
            builder.add(*values[:2]), as_pack(context, builder, values[2], each, sums)
        )
        return builder.sitofp(total, values[3].type)

    return like(sums, more, each, like), emit


@compiled
def lay_out(words: Array, columns: Array, flipped: int, panels: Array) -> None:
    """Transpose these rows of `words` into panels of `COLUMNS` each, with these bits flipped."""
    for place in range(0, len(columns), 2):
        first, second = words[columns[place]], words[columns[place + 1]]
        panel, lane = panels[place // COLUMNS], place % COLUMNS
        for k in range(len(first)):
            panel[k, lane], panel[k, lane + 1] = first[k] ^ flipped, second[k] ^ flipped


@compiled
def sweep_words(
    operand: tuple[Array, ...],
    rows: Array,
    strip: tuple[Array, Array, Array, Array, int],
    form: int,
    sums: Array,
    spare: Array,
    coefficients: Array,
    total: Array,
    out: Array,
    start: int,
) -> None:
    """Add coefficients @ K[rows, strip] to `total`; or, with none, write K into `out`.

    Each side has its words; and for each row an integer to add to its products, its step and its
    bias.
    """
    words, addends, steps, biases = operand
    panels, column_addends, column_steps, column_biases, n_columns = strip
    last, width = len(rows) - 1, words.shape[1]
    for first in range(0, n_columns, COLUMNS):
        panel, count = panels[first // COLUMNS], min(COLUMNS, n_columns - first)
        for batch in range(0, len(rows), TERMS_IN_FLOAT32):
            end = min(batch + TERMS_IN_FLOAT32, len(rows))
            for k in range(batch, end, ROWS):
                r0, r1, r2 = rows[k], rows[min(k + 1, last)], rows[min(k + 2, last)]
                r3, r4, r5 = rows[min(k + 3, last)], rows[min(k + 4, last)], rows[min(k + 5, last)]
                for coming in range(k + ROWS, min(k + 2 * ROWS, len(rows))):
                    for at in range(0, min(width, 64), 16):
                        prefetch(words, rows[coming] * width + at)
                s0 = s1 = s2 = s3 = s4 = s5 = _fill(sums, 0)
                for at in range(width):
                    line = _load(panel, at * COLUMNS)
                    s0 = _add_products(s0, words[r0, at], line)
                    s1 = _add_products(s1, words[r1, at], line)
                    s2 = _add_products(s2, words[r2, at], line)
                    s3 = _add_products(s3, words[r3, at], line)
                    s4 = _add_products(s4, words[r4, at], line)
                    s5 = _add_products(s5, words[r5, at], line)
                at = (k - batch) * COLUMNS
                store(sums, at, s0)
                store(sums, at + COLUMNS, s1)
                store(sums, at + 2 * COLUMNS, s2)
                store(sums, at + 3 * COLUMNS, s3)
                store(sums, at + 4 * COLUMNS, s4)
                store(sums, at + 5 * COLUMNS, s5)

            partial = _fill(spare, 0)
            for k in range(batch, end):
                row, scales = rows[k], _load(column_steps, first)
                own, more = _load(sums, (k - batch) * COLUMNS), _load(column_addends, first)
                products = _as_floats(own, more, addends[row], scales)
                u = products * (scales * steps[row]) + (_load(column_biases, first) + biases[row])
                kernel_values = kernel_function(u, form)
                if len(coefficients):
                    partial = partial + coefficients[k] * kernel_values
                elif count == COLUMNS:
                    store(out, k * out.shape[1] + start + first, kernel_values)
                else:
                    store(spare, 0, kernel_values)
                    for lane in range(count):
                        out[k, start + first + lane] = spare[lane]
            if len(coefficients):
                store(spare, 0, partial)
                for lane in range(count):
                    total[first + lane] += spare[lane]
