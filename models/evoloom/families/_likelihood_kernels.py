"""The probability of gene trees in a species tree: by recursion, and with transfer by Runge–Kutta.

Gene nodes come in postorder, a family after another. Each node's values are scaled by their
largest, whose logarithm is carried along. `barred` is a node that may not be a speciation.
"""

import math

import numpy as np

from evoloom.core.arrays import Array, Bools, Floats, Ints
from evoloom.core.compiler import kernel


@kernel
def duplication_loss(
    starts: Ints,
    children: Ints,
    lca: Ints,
    twins: Bools,
    barred: int,
    parent: Ints,
    daughters: Ints,
    level: Ints,
    retention: Floats,
    extinct: Floats,
    single: Floats,
    growth: Floats,
    at_top: Floats,
    by_lineages: Floats,
    offset: Ints,
    scale: Floats,
    scores: Floats,
) -> None:
    """A gene node can lie only on the path from its `lca` to the root, so `level` indexes branches.

    `at_top[node, level]` is for one gene at a branch's top; `by_lineages[level, offset[node] + k]`
    for k + 1 surviving lineages at its lower end, times `growth` to the power k.
    """
    for family in range(starts.size - 1):
        first, size = starts[family], starts[family + 1] - starts[family]
        offset[0] = 0
        for node in range(size):
            left, right = children[first + node, 0], children[first + node, 1]
            lefts = rights = below_left = below_right = 0
            lineages, ways, scale[node] = 1, 1.0 if twins[first + node] else 2.0, 0.0
            if left >= 0:
                lefts, rights = offset[left + 1] - offset[left], offset[right + 1] - offset[right]
                below_left, below_right = lca[first + left], lca[first + right]
                lineages, scale[node] = lefts + rights, scale[left] + scale[right]
            own = offset[node]
            offset[node + 1] = own + lineages
            branch, came_from, largest = lca[first + node], -1, 1e-300
            while branch >= 0:
                depth = level[branch]
                if came_from < 0:
                    value = 1.0
                    if left >= 0:
                        splits = below_left != branch and below_right != branch and node != barred
                        value = (
                            at_top[left, depth + 1] * at_top[right, depth + 1] if splits else 0.0
                        )
                elif daughters[branch, 1] >= 0:
                    other = daughters[branch, 0] + daughters[branch, 1] - came_from
                    value = at_top[node, depth + 1] * extinct[other]
                else:
                    kept = retention[branch]
                    value = (1 - kept + 2 * kept * extinct[came_from]) * at_top[node, depth + 1]
                    if left >= 0:
                        value += kept * ways * at_top[left, depth + 1] * at_top[right, depth + 1]
                row = by_lineages[depth]
                row[own] = total = value
                for k in range(1, lineages):
                    value = 0.0
                    for j in range(max(0, k - rights), min(k, lefts)):
                        value += row[offset[left] + j] * row[offset[right] + k - 1 - j]
                    value *= ways * growth[branch] / k
                    row[own + k] = value if value > 1e-140 * total else 0.0
                    total += value
                at_top[node, depth] = single[branch] * total
                largest = max(largest, at_top[node, depth])
                branch, came_from = parent[branch], branch
            shrink = 1 / largest
            scale[node] += math.log(largest)
            for depth in range(level[lca[first + node]] + 1):
                at_top[node, depth] *= shrink
                for k in range(lineages):
                    by_lineages[depth, own + k] *= shrink
        scores[family] = scale[size - 1] + math.log(max(at_top[size - 1, 0], 1e-300))


@kernel
def with_transfer(
    starts: Ints,
    children: Ints,
    lca: Ints,
    twins: Bools,
    barred: int,
    daughters: Ints,
    retention: Floats,
    birth: float,
    death: float,
    widths: Floats,
    spread: Floats,
    opening: Ints,
    living: Ints,
    bounds: Ints,
    extinct: Floats,
    stages: Floats,
    scores: Floats,
) -> None:
    """Step s, from the tips up, is `widths[s]` long and lies on `living[bounds[s]:bounds[s + 1]]`.

    If `opening[s]` is a species node, the step (of length 0) starts that node's branch. `extinct`
    and each gene node's row of `stages` hold values at the four stages of every step.
    """
    branches = retention.size
    now, trial, change = np.empty(branches), np.empty(branches), np.empty(branches)
    scale = np.empty(stages.shape[0])
    for family in range(starts.size - 1):
        first, size = starts[family], starts[family + 1] - starts[family]
        for node in range(size):
            left, right = children[first + node, 0], children[first + node, 1]
            half = 0.0 if left < 0 else 0.5 if twins[first + node] else 1.0
            scale[node] = 0.0 if left < 0 else scale[left] + scale[right]
            # A tip reads row 0 in place of children; `half` then cancels what it finds.
            own, v, w = stages[node], stages[max(left, 0)], stages[max(right, 0)]
            for branch in range(branches):
                now[branch] = left < 0 and branch == lca[first + node]
            largest = 1e-300
            for step in range(widths.size):
                low, count = bounds[step], bounds[step + 1] - bounds[step]
                at, branch = 4 * low, opening[step]
                if branch >= 0:
                    y, z = daughters[branch, 0], daughters[branch, 1]
                    own[at] = now[y]
                    if z >= 0:
                        own[at + 1] = now[z]
                        now[branch] = now[y] * extinct[at + 1] + now[z] * extinct[at]
                        if node != barred:
                            now[branch] += half * (v[at] * w[at + 1] + w[at] * v[at + 1])
                    else:
                        kept = retention[branch]
                        now[branch] = (1 - kept + 2 * kept * extinct[at]) * now[y]
                        now[branch] += 2 * half * kept * v[at] * w[at]
                    continue
                each = spread[step]
                leaving = birth + death + each * (count - 1)
                for i in range(count):
                    trial[i], change[i] = now[living[low + i]], 0.0
                for stage in range(4):
                    all_p = all_e = all_v = all_w = 0.0
                    for i in range(count):
                        own[at + i] = trial[i]
                        all_p, all_e = all_p + trial[i], all_e + extinct[at + i]
                        all_v, all_w = all_v + v[at + i], all_w + w[at + i]
                    weight = widths[step] / (3.0 if stage == 1 or stage == 2 else 6.0)
                    reach = widths[step] * (1.0 if stage == 2 else 0.5)
                    for i in range(count):
                        p, e, pv, pw = trial[i], extinct[at + i], v[at + i], w[at + i]
                        slope = (2 * birth * e - leaving) * p
                        slope += each * (e * (all_p - p) + p * (all_e - e))
                        slope += half * (
                            2 * birth * pv * pw + each * (pv * (all_w - pw) + pw * (all_v - pv))
                        )
                        change[i] += weight * slope
                        trial[i] = now[living[low + i]] + reach * slope
                    at += count
                for i in range(count):
                    now[living[low + i]] += change[i]
                    largest = max(largest, now[living[low + i]])
            shrink = 1 / largest
            for i in range(own.size):
                own[i] *= shrink
            scores[family] = scale[node] + math.log(max(now[branches - 1], 1e-300))
            scale[node] += math.log(largest)


@kernel
def transfer_generating(
    retention: Floats,
    birth: float,
    death: float,
    widths: Floats,
    spread: Floats,
    opening: Ints,
    living: Ints,
    bounds: Ints,
    values: Array,
    stages: Floats,
) -> None:
    """Carry each row of `values` over the same steps by the equation for extinction."""
    trial, change = np.empty(retention.size, np.complex128), np.empty(retention.size, np.complex128)
    for point in range(values.shape[0]):
        now = values[point]
        for step in range(widths.size):
            low, count = bounds[step], bounds[step + 1] - bounds[step]
            at, branch, each = 4 * low, opening[step], spread[step]
            for i in range(count):
                trial[i], change[i] = now[living[low + i]], 0
                stages[at + i] = trial[i].real
            if branch >= 0:
                kept = retention[branch]
                now[branch] = trial[0] * (trial[1] if count == 2 else 1 - kept + kept * trial[0])
                continue
            for stage in range(4):
                others = -(birth + death + each * (count - 1)) + 0j
                for i in range(count):
                    stages[at + stage * count + i] = trial[i].real
                    others += each * trial[i]
                for i in range(count):
                    slope = widths[step] * (death + trial[i] * ((birth - each) * trial[i] + others))
                    change[i] += slope * (1 / 3 if stage == 1 or stage == 2 else 1 / 6)
                    trial[i] = now[living[low + i]] + slope * (1.0 if stage == 2 else 0.5)
            for i in range(count):
                now[living[low + i]] += change[i]
