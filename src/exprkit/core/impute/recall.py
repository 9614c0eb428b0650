"""Recognising the samples of a fit, without keeping their values."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from exprkit.core.arrays import Bools, Floats, Ints

_DIGEST_BYTES = 16


def _digest(sample: Floats) -> NDArray[np.uint8]:
    # NaN and zero each have several spellings in bits.
    plain = np.where(np.isnan(sample), np.inf, sample + 0.0).astype("<f8")
    return np.frombuffer(hashlib.sha256(plain.tobytes()).digest()[:_DIGEST_BYTES], dtype=np.uint8)


@dataclass(frozen=True)
class Recall:
    """The fills that some samples got, found by a digest of their measured values."""

    #: Samples x bytes.
    digests: NDArray[np.uint8]
    #: Sample i owns the fills from ``starts[i]`` up to ``starts[i + 1]``.
    starts: Ints
    fills: Floats

    @classmethod
    def of(cls, completed: Floats, missing: Bools) -> Self:
        """Remember samples x genes, in which these cells are fills."""
        gappy = np.flatnonzero(missing.any(axis=1))
        digests = [_digest(np.where(missing[i], np.nan, completed[i])) for i in gappy]
        starts = np.r_[0, np.cumsum(missing.sum(axis=1)[gappy])]
        return cls(np.array(digests, dtype=np.uint8).reshape(-1, _DIGEST_BYTES), starts, completed[missing])

    def fills_of(self, sample: Floats) -> Floats | None:
        """The sample's fills, if it is one of them."""
        same = np.flatnonzero((self.digests == _digest(sample)).all(axis=1))
        return self.fills[self.starts[same[0]] : self.starts[same[0] + 1]] if same.size else None
