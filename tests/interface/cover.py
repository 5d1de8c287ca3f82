"""Few combinations of options that hold every allowed pair of values."""

import itertools


def pairwise(choices, allowed):
    """Dicts with a value for each name in `choices`. `allowed` also judges unfinished ones."""
    # A pick is a name and the position of its value, since values may be arrays.
    picks = {name: [(name, i) for i in range(len(choices[name]))] for name in choices}
    names = sorted(choices, key=lambda name: -len(choices[name]))

    def options(row):
        return {name: choices[name][i] for name, i in row}

    missing = {
        frozenset(pair): pair
        for first, second in itertools.combinations(names, 2)
        for pair in itertools.product(picks[first], picks[second])
        if allowed(options(pair))
    }
    while missing:
        row = list(next(iter(missing.values())))
        for name in names:
            if name not in dict(row):
                fitting = [pick for pick in picks[name] if allowed(options([*row, pick]))]
                row.append(max(fitting, key=lambda pick: _gain(pick, row, missing)))
        for pair in itertools.combinations(row, 2):
            missing.pop(frozenset(pair), None)
        yield options(row)


def _gain(pick, row, missing):
    """The pairs that `pick` adds to `row` and, to break ties, all that still need it."""
    added = sum(frozenset([pick, other]) in missing for other in row)
    return added, sum(pick in pair for pair in missing)
