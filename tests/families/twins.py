"""Plain Python simulations that share no code with the models."""

import random


def matrix_size(functions, duplication, coding, regulatory, duration):
    """Gillespie's direct method on a list of sets; the family's size at the end."""
    genes, time = [frozenset(range(functions))], 0.0
    holders = [1] * functions
    while True:
        moves, rates = [], []
        for row, gene in enumerate(genes):
            spare = [function for function in gene if holders[function] > 1]
            moves += [(row, None), (row, gene), *((row, {function}) for function in spare)]
            rates += [duplication, coding * (len(spare) == len(gene)), *[regulatory] * len(spare)]
        if (time := time + random.expovariate(sum(rates))) > duration:
            return len(genes)
        row, lost = random.choices(moves, rates)[0]
        for function in lost or genes[row]:
            holders[function] += -1 if lost else 1
        if lost is None:
            genes.append(genes[row])
        elif remaining := genes[row] - lost:
            genes[row] = remaining
        else:
            del genes[row]


def family_events(species, birth, hazard, highest):
    """Gillespie's method with thinning, for a `hazard` function never above `highest`.

    `species` is (length, name) at a tip and (length, left, right) elsewhere. The result has a row
    (parent, event, branch, time) for each segment.
    """
    rows, waiting = [], [(-1, species, 0.0, species[0], 0.0)]
    while waiting:
        parent, branch, time, end, born = waiting.pop()
        event = None
        while event is None:
            time += random.expovariate(birth + highest)
            draw = random.uniform(0, birth + highest)
            if time >= end:
                event, time = "gene" if len(branch) == 2 else "speciation", end
            elif draw < birth:
                event = "duplication"
            elif draw < birth + hazard(time - born):
                event = "loss"
        if event == "speciation":
            waiting += [(len(rows), below, time, time + below[0], born) for below in branch[1:]]
        elif event == "duplication":
            waiting += [(len(rows), branch, time, end, since) for since in (born, time)]
        rows.append((parent, event, branch, time))
    return rows
