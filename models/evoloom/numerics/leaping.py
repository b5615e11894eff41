"""NumPy's default random stream inside a kernel, which can leap over draws that it does not need.

PCG64 (O'Neill 2014) takes its 128-bit state s to a·s + c, so any number of steps is one such map.
A state is two unsigned 64-bit halves, the high one first.
"""

import numpy as np

from evoloom.core.arrays import Array
from evoloom.core.compiler import kernel

State = tuple[np.uint64, np.uint64]

_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645
_HALF, _LOW = np.uint64(32), np.uint64(2**32 - 1)


def _halves(number: int) -> State:
    return np.uint64(number >> 64), np.uint64(number % 2**64)


def take_draws(rng: np.random.Generator, count: int) -> tuple[State, Array]:
    """Move `rng` past `count` draws. Returns its state before them, and the maps of 2^k steps.

    Another kind of generator cannot leap, so it seeds one that can.
    """
    bits = rng.bit_generator
    if not isinstance(bits, np.random.PCG64):
        bits = np.random.PCG64(rng.integers(2**63, size=2))
    state, maps = bits.state["state"], []
    factor, increment = _MULTIPLIER, state["inc"]
    for _ in range(63):
        maps.append([*_halves(factor), *_halves(increment)])
        factor, increment = factor**2 % 2**128, (factor + 1) * increment % 2**128
    bits.advance(count)
    return _halves(state["state"]), np.array(maps, np.uint64)


@kernel(inline="always")
def step(state: State, maps: Array, power: int) -> State:
    """The state 2^`power` draws later."""
    (high, low), by = state, maps[power, 1]
    middle = (low >> _HALF) * (by & _LOW) + ((low & _LOW) * (by & _LOW) >> _HALF)
    other = (low & _LOW) * (by >> _HALF) + (middle & _LOW)
    carry = (low >> _HALF) * (by >> _HALF) + (middle >> _HALF) + (other >> _HALF)
    high = high * by + low * maps[power, 0] + carry + maps[power, 2]
    low = low * by + maps[power, 3]
    return high + np.uint64(low < maps[power, 3]), low


@kernel(inline="always")
def uniform(state: State) -> float:
    """What `Generator.random` gives on reaching this state."""
    mixed, turn = state[0] ^ state[1], state[0] >> np.uint64(58)
    bits = mixed >> turn | mixed << (np.uint64(64) - turn & np.uint64(63))
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53
