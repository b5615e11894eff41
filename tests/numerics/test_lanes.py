import numpy as np
from numba import njit

from evoloom.numerics import lanes
from evoloom.numerics.lanes import (
    bit_count,
    exponent,
    larger,
    load,
    normaliser,
    spread,
    spread_double,
    store,
    total,
    zeros,
)


def every_operation(values, out):
    x, y = load(values, 0), load(values, 16)
    store(out, 0, larger(x, y) / spread(3.0) - x * normaliser(x))
    store(out, 16, lanes.shifted(lanes.running_largest(x)) + spread(lanes.largest(y)))
    return total(exponent(y) + lanes.where_positive(x - y, x, y))


def test_compiled_lanes_match_numpy():
    values, (plain, compiled) = zeros(2, 16), zeros(2, 2, 16)
    values[:] = np.random.default_rng(1).lognormal(0, 5, (2, 16))
    assert values.ctypes.data % 64 == 0
    assert np.isclose(njit(every_operation)(values, compiled), every_operation(values, plain))
    assert np.allclose(compiled, plain, atol=1e-6)


def test_roots_signs_and_powers_match_numpy():
    def functions(values, out):
        x = load(values, 0)
        store(out, 0, lanes.signed(lanes.root(lanes.power_of_two(x)), x))

    values, out = np.linspace(-125.5, 126.7, 16, dtype=np.float32), zeros(16)
    njit(functions)(values, out)
    np.testing.assert_allclose(out, np.sign(values) * 2 ** (values.astype(float) / 2), rtol=3e-7)


def test_lanes_of_bits_match_numpy():
    def on_bits(values, out):
        x, y = load(values, 0), load(values, 16)
        store(out, 0, (x | y) ^ (x & y))
        return bit_count(x)

    values = np.random.default_rng(1).integers(2**32, size=(2, 16), dtype=np.uint32)
    out = np.empty(16, np.uint32)
    assert njit(on_bits)(values, out) == sum(word.bit_count() for word in values[0].tolist())
    assert np.array_equal(out, values[0] ^ values[1])


def test_double_lanes_keep_their_range_and_precision():
    def in_double(values, out):
        x = load(values, 0)
        store(out, 0, larger(x * normaliser(x) + exponent(x), spread_double(-900.1)))

    values, (plain, compiled) = np.geomspace(1e-300, 1e300, 16), zeros(2, 16, dtype=float)
    njit(in_double)(values, compiled), in_double(values, plain)
    assert compiled[0] == -900.1 and np.allclose(compiled, plain, rtol=1e-15)
