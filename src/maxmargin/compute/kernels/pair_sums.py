"""The scores of many small class pairs, from the kernel values of a few rows at a time.

A matrix product for each class would be too small for BLAS, and there would be too many of them.
"""

from maxmargin.compute.arrays import Array
from maxmargin.compute.jit import compiled
from maxmargin.compute.simd import LANES, fill, load, store


@compiled
def sum_pairs(
    values: Array,
    coefficients: Array,
    transposed: Array,
    starts: Array,
    first: int,
    last: int,
    sums: Array,
) -> None:
    """Write the lines of `sums` for the pairs whose earlier class is from `first` up to `last`.

    `values` has a line for each support vector, as wide as `sums`: a whole number of packs. Class
    c's vectors begin at `starts[c]`, and the coefficients are laid out as in a `Support`.
    """
    classes, width = len(starts) - 1, values.shape[1]
    pair = first * (2 * classes - first - 1) // 2
    for i in range(first, last):
        for j in range(i + 1, classes):
            for at in range(0, width, LANES):
                earlier = later = fill(values, 0)
                for v in range(starts[i], starts[i + 1]):
                    earlier = earlier + transposed[v, j - 1] * load(values, v * width + at)
                for v in range(starts[j], starts[j + 1]):
                    later = later + coefficients[i, v] * load(values, v * width + at)
                store(sums, pair * width + at, earlier + later)
            pair += 1
