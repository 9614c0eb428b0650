"""R's ``set.seed``, without a global state."""

from exprkit.core.rng.stream import Stream, as_stream


def set_seed(seed: int) -> Stream:
    """The random stream after R's ``set.seed(seed)``.

    Pass it as the seed of several calls to follow a script that seeds once.
    """
    return as_stream(seed)
