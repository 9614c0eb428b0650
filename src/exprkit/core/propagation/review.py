"""Which known labels the graph contradicts, and which samples are worth labelling next."""

import numpy as np

from exprkit.core.arrays import Bools, Floats, Ints
from exprkit.core.parallel import thread_map
from exprkit.core.propagation.labelling import Labelling, margins, winners
from exprkit.core.propagation.solve import one_hot

#: A label is flagged if its support is below this: shares of 60 to 40 against it.
FLAG_BELOW = -0.2
_MANY_LABELS = 50
_WALK_STEPS = 10


def _held_out_shares(labelling: Labelling, codes: Ints, trusted: Ints, n_jobs: int | None) -> Floats:
    """The shares of each known sample, from the trusted labels without its own; zeros if its class then has none."""
    small = codes.size <= 2000
    n_folds = 50 if small else 4
    # Dealt out class by class, so that no fold takes all the trusted labels of a class.
    known = np.flatnonzero(codes >= 0)
    known = known[np.lexsort((trusted[known] < 0, codes[known]))]
    others = np.bincount(trusted[trusted >= 0], minlength=labelling.n_classes)[codes[known]] - (trusted[known] >= 0)
    known = known[others > 0]
    shares = np.zeros((codes.size, labelling.n_classes))

    def predict(held_out: Ints) -> None:
        rest = trusted.copy()
        rest[held_out] = -1
        shares[held_out] = labelling.shares(rest, labelling.limit(rest, tol=1e-5))[held_out]

    folds = [known[fold::n_folds] for fold in range(min(n_folds, known.size))]
    thread_map(predict, folds, 1 if small else n_jobs, label="Checking labels")
    return shares


def _support(shares: Floats, codes: Ints) -> Floats:
    """The lead of the given class over the best other; NaN if the sample is unknown or has no verdict."""
    given = one_hot(codes, shares.shape[1])
    lead = (shares * given).sum(axis=1) - (shares * (1 - given)).max(axis=1)
    return np.where(winners(shares) < 0, np.nan, lead)


def label_support(labelling: Labelling, codes: Ints, n_jobs: int | None = None) -> Floats:
    """From -1 to 1, how far the other labels bear out each known one.

    Among few labels, a bad one makes good ones look bad, so all are judged again without those that failed.
    """
    support = _support(_held_out_shares(labelling, codes, codes, n_jobs), codes)
    trusted = without_contradicted(codes, support)
    if np.array_equal(trusted, codes) or np.bincount(trusted[trusted >= 0]).min() >= _MANY_LABELS:
        return support
    return _support(_held_out_shares(labelling, codes, trusted, n_jobs), codes)


def without_contradicted(codes: Ints, support: Floats) -> Ints:
    """The codes with -1 for contradicted labels, except that each class keeps its best one."""
    dropped: Bools = support < FLAG_BELOW
    for code in np.unique(codes[dropped]):
        members = np.flatnonzero(codes == code)
        if dropped[members].all():
            dropped[members[support[members].argmax()]] = False
    return np.where(dropped, -1, codes)


def suggest(labelling: Labelling, codes: Ints, shares: Floats, count: int) -> Ints:
    """Up to ``count`` unknown samples to label next, best first.

    First come the centres of the components without a label, the largest first. Then each is a well-connected
    sample with a doubtful label, from which a short walk is unlikely to meet a known or suggested one.
    """
    weights, components = labelling.weights, labelling.components
    degrees = np.where(labelling.degrees > 0, labelling.degrees, np.inf)
    doubt = labelling.degrees * (1.001 - margins(shares))
    taken = codes >= 0
    sizes = np.bincount(components)
    sizes[components[taken]] = 0
    chosen = []
    for _ in range(min(count, int(np.count_nonzero(~taken)))):
        if sizes.any():
            priority = np.where(components == sizes.argmax(), labelling.degrees, -1)
            sizes[sizes.argmax()] = 0
        else:
            remote = (~taken).astype(np.float64)
            for _ in range(_WALK_STEPS):
                remote = np.where(taken, 0, weights @ remote / degrees)
            priority = np.where(taken, -1, doubt * remote)
        chosen.append(priority.argmax())
        taken[chosen[-1]] = True
    return np.array(chosen, dtype=np.int64)
