"""Plain Python simulations that share no code with the models."""

import random


def pair_fate(regions, regulatory, coding, new_function=0.0, fixes=lambda lost, whole: 1.0):
    """Gillespie's direct method on two sets of regions. `fixes` weights a loss by its fixation."""
    copies, age = [set(range(regions)), set(range(regions))], 0.0
    while True:
        moves, lost = [], 2 * regions - len(copies[0]) - len(copies[1])
        for own, other in (copies, copies[::-1]):
            moves += [(regulatory * fixes(lost, False), own, region) for region in own & other]
            moves.append((new_function, own, "new"))
            if len(other) == regions:
                moves.append((coding * fixes(lost, True), own, "coding"))
        rates = [move[0] for move in moves]
        age += random.expovariate(sum(rates))
        _, own, site = random.choices(moves, rates)[0]
        own.discard(site)
        if site == "new":
            return "new", age
        if site == "coding" or not own:
            return "pseudo", age
        if all(len(copy) < regions for copy in copies):
            return "sub", age


def haploid_copies(size, loss, on_copy, on_function, gain, age):
    """Individuals are 0 (one copy), 1 (a duplicate) or 2 (one with a new function)."""
    people, fitness = [1] + [0] * (size - 1), [1, 1 + on_copy, (1 + on_copy) * (1 + on_function)]
    time = 0.0
    while any(people) and (time := time + random.expovariate(size * (1 + loss + gain))) < age:
        who, draw = random.randrange(size), random.uniform(0, 1 + loss + gain)
        if draw < 1:
            people[who] = random.choices(people, [fitness[kind] for kind in people])[0]
        elif people[who] == 1:
            people[who] = 0 if draw < 1 + loss else 2
    return sum(map(bool, people))


def diploid_copies(size, loss, age):
    people, time = [[0, 0] for _ in range(size)], 0.0
    people[0][0] = 1
    while (time := time + random.expovariate(1 + 2 * size * loss)) < age:
        if random.uniform(0, 1 + 2 * size * loss) < 1:
            people[random.randrange(size)] = [random.choice(p) for p in random.sample(people, 2)]
        else:
            random.choice(people)[random.randrange(2)] = 0
    return sum(map(sum, people))
