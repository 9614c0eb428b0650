"""``java.util.Random``, whose algorithm the Java API specifies. Weka draws its folds from it."""

_MULTIPLIER = 0x5DEECE66D
_INCREMENT = 11
_MASK = 2**48 - 1


class JavaRandom:
    """The stream of ``new Random(seed)``."""

    def __init__(self, seed: int) -> None:
        self._state = (seed ^ _MULTIPLIER) & _MASK

    def below(self, bound: int) -> int:
        """``nextInt(bound)``."""
        while True:
            self._state = (self._state * _MULTIPLIER + _INCREMENT) & _MASK
            bits = self._state >> 17
            if bound & (bound - 1) == 0:
                return (bound * bits) >> 31
            if bits - bits % bound + bound - 1 < 2**31:
                return bits % bound

    def shuffled(self, items: list[int]) -> list[int]:
        """A copy in the order that ``Collections.shuffle`` gives."""
        items = list(items)
        for last in range(len(items) - 1, 0, -1):
            other = self.below(last + 1)
            items[last], items[other] = items[other], items[last]
        return items
