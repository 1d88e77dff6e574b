"""The scale on which an amount is learned: centred, of unit spread and, if wanted, with its long tail drawn in."""

from typing import NamedTuple, Self

import numpy as np

from kmm.toolkit.settings import FEW_PATIENTS

# The widths to try, in standard deviations. A wide one is nearly a straight line, and a narrow one a logarithm.
_WIDTHS = np.geomspace(4, 0.004, 13)
_SYMMETRIC_ENOUGH = 0.3
# Beyond this score, the curve's inverse would grow into absurd amounts.
_FARTHEST = 5.0


class Warp(NamedTuple):
    """`(asinh((amount - anchor) / width) - mean) / spread`. With a width of 0 there is no curve."""

    anchor: float = 0.0
    width: float = 0.0
    mean: float = 0.0
    spread: float = 1.0

    @classmethod
    def straight(cls, amounts: np.ndarray) -> Self:
        return cls().standardised(amounts)

    @classmethod
    def symmetric(cls, amounts: np.ndarray) -> Self:
        """The warp under which these amounts are least skewed."""
        skew = _skew(amounts)
        if abs(skew) < _SYMMETRIC_ENOUGH:
            return cls.straight(amounts)
        from_short_tail = np.sort(amounts)[:: 1 if skew > 0 else -1]
        edge = float(from_short_tail[: max(FEW_PATIENTS, len(amounts) // 50)].mean())
        anchors = [0.0, edge] if skew > 0 and amounts.min() >= 0 else [edge]
        warps = [cls(anchor, float(width)) for anchor in anchors for width in _WIDTHS * amounts.std()]
        # A second anchor is worth having only where zero clearly fails.
        best = min(warps, key=lambda warp: abs(_skew(warp.scores(amounts))) + 0.1 * bool(warp.anchor))
        return best.standardised(amounts)

    def scores(self, amounts: np.ndarray) -> np.ndarray:
        curved = np.arcsinh((amounts - self.anchor) / self.width) if self.width else amounts
        return (curved - self.mean) / self.spread

    def amounts(self, scores: np.ndarray) -> np.ndarray:
        if not self.width:
            return self.mean + self.spread * scores
        return self.anchor + self.width * np.sinh(self.mean + self.spread * scores.clip(-_FARTHEST, _FARTHEST))

    def written(self, curved: str) -> str:
        """Return `amounts` as arithmetic on the expression `curved`, which stands for `mean + spread * score`."""
        if not self.width:
            return curved
        low, high = self.mean - _FARTHEST * self.spread, self.mean + _FARTHEST * self.spread
        amount = f"{self.width:.8g} * sinh(clip({curved}, {low:.8g}, {high:.8g}))"
        return f"{amount} + {self.anchor:.8g}" if self.anchor else amount

    def standardised(self, amounts: np.ndarray) -> Self:
        curved = self.scores(amounts)
        return self._replace(mean=float(curved.mean()), spread=float(curved.std() or 1))


def _skew(values: np.ndarray) -> float:
    return float(np.mean(((values - values.mean()) / (values.std() or 1)) ** 3))
