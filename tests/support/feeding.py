"""Ways to put the same rows into an Accumulator."""

import itertools

import numpy as np

import gramian as gm


def rows_of(values, begin, end):
    if isinstance(values, dict):
        return {name: column[begin:end] for name, column in values.items()}
    return None if values is None else values[begin:end]


def in_chunks(X, y, weights, sizes, **options):
    acc, begin = gm.Accumulator(**options), 0
    for size in itertools.cycle(sizes):
        if begin >= len(y):
            return acc
        acc.update(*(rows_of(values, begin, begin + size) for values in (X, y, weights)))
        begin += size


def whole(X, y, weights, **options):
    return in_chunks(X, y, weights, [len(y)], **options)


def ragged(X, y, weights, **options):
    return in_chunks(X, y, weights, [0, 1, 2, 700, 37, 127, 0, 128, 3, 4000], **options)


def short_chunks(X, y, weights, **options):
    return in_chunks(X, y, weights, [50], **options)


def by_row(X, y, weights, **options):
    acc = gm.Accumulator(**options)
    for i in range(len(y)):
        x = {name: column[i] for name, column in X.items()} if isinstance(X, dict) else X[i]
        acc.add(x, y[i], weight=None if weights is None else weights[i])
    return acc


def merged(X, y, weights, **options):
    cuts = np.linspace(0, len(y), 6).astype(int)
    a, b, c, d, e = (
        ragged(*(rows_of(values, *cut) for values in (X, y, weights)), **options)
        for cut in itertools.pairwise(cuts)
    )
    a += b + c
    return a + (d + e)


FEEDS = [whole, ragged, short_chunks, by_row, merged]


def bits(acc):
    """Every word of the state that a fit sees."""
    state = acc.fit()._solution.moments.state()
    return {key: np.asarray(value).tobytes() for key, value in state.items()}
