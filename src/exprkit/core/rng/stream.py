"""What a seed argument may be, and the stream it stands for."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from exprkit.core.rng.uniform import State, sample_with_replacement, seeded_state
from exprkit.errors import InputError

DEFAULT_SEED = 1


@dataclass(eq=False, repr=False)
class Stream:
    """R's random stream. A call that is given one draws from it, and leaves it where R would."""

    state: State

    def seeds(self, count: int) -> list[int]:
        """Seeds for independent pieces of work, drawn up front so that the order of running them does not matter."""
        return sample_with_replacement(self.state, 2**31 - 1, count).tolist()

    def generator(self) -> np.random.Generator:
        """A numpy generator seeded from this stream, for methods that have no original in R."""
        return np.random.default_rng(self.seeds(2))


Seed = int | Stream | np.random.Generator | np.random.RandomState | None


def as_seed(seed: Seed) -> int | Stream:
    """A whole number or a stream. None is the default seed; a numpy generator gives up one draw."""
    if seed is None:
        return DEFAULT_SEED
    if isinstance(seed, Stream):
        return seed
    if isinstance(seed, np.random.Generator | np.random.RandomState):
        return int(seed.random() * (2**31 - 1))
    if isinstance(seed, Integral) and abs(int(seed)) < 2**32:
        return int(seed)
    raise InputError(
        f"A seed must be a 32-bit whole number, a stream from set_seed or a numpy generator; got {seed!r}."
    )


def as_stream(seed: Seed) -> Stream:
    """The stream after R's ``set.seed(seed)``, or the stream given."""
    resolved = as_seed(seed)
    return resolved if isinstance(resolved, Stream) else Stream(seeded_state(resolved))


def as_integer_seed(seed: Seed) -> int:
    """A seed that can be recorded with a result and repeats it. A stream gives up one draw."""
    resolved = as_seed(seed)
    return resolved.seeds(1)[0] if isinstance(resolved, Stream) else resolved
