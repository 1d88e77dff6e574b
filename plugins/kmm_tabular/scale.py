"""Numbers on one scale, and categories as codes."""

import math
from itertools import accumulate

import numpy as np

import kmm
from kmm.toolkit.printing import CodedCategory, ScaledNumber
from kmm.toolkit.settings import robust_scale
from kmm_tabular.columns import FIRST_LEVEL, MISSING, RARE, by_column, read, survey

_CAP = 6.0


@kmm.register("scale")
class Scale(kmm.Preparer):
    """Centres numbers on their median, divides them by their interquartile spread and draws in the tails.

    The scale is nearly linear within two standard deviations and logarithmic beyond, so skew and outliers do no harm.
    A missing number becomes the median, and an indicator marks it if that column had gaps in training. A missing
    category is a level of its own. Unseen categories share one level with those that fewer than five patients have.

    Example:
        >>> import kmm
        >>> from kmm_tabular import Scale
        >>> kmm.Table(columns=["age", "sex"], prepare=[Scale()]).to_plain()
        {'kind': 'table', 'prepare': ['scale'], 'columns': ['age', 'sex']}
    """

    takes, gives = "table", "columns"

    def fit(self, data: kmm.Records, patients: np.ndarray) -> None:
        patients = patients[data.owners]
        layout = survey(data.frame, patients)
        numbers, _ = read(data.frame, layout)
        centre, factor = np.array([robust_scale(column, patients) for column in numbers.T]).reshape(-1, 2).T
        gapped = np.flatnonzero(np.isnan(numbers).any(axis=0))
        self.state = {"layout": layout, "centre": centre, "factor": factor, "gapped": gapped}

    def transform(self, data: kmm.Records) -> kmm.Prepared:
        """`sizes` holds each category's number of `levels`, and how many `values` come before the indicators."""
        layout, gapped, factor = self.state["layout"], self.state["gapped"], self.state["factor"]
        values, codes = read(data.frame, layout)
        gaps, width = np.isnan(values), values.shape[1]
        scaled = 2 * np.arcsinh(np.where(gaps, 0, values - self.state["centre"]) * (factor / 2))
        numbers = np.zeros((len(values), width + min(width, _roomy(len(gapped)))), np.float32)
        numbers[:, :width] = scaled.clip(-_CAP, _CAP)
        numbers[:, width : width + len(gapped)] = gaps[:, gapped]
        names, categories = layout["numbers"], sorted(layout["categories"])
        counts = (
            by_column("missing numbers set to the median", names, gaps)
            | by_column("extreme numbers capped", names, np.abs(scaled) > _CAP)
            | by_column("numbers ignored because the column hardly varied in training", names, ~gaps & (factor == 0))
            | by_column("missing categories given their own level", categories, codes == MISSING)
            | by_column("rare or unseen categories pooled", categories, codes == RARE)
        )
        return kmm.Prepared(
            data.offsets,
            {"numbers": numbers, "categories": np.ascontiguousarray(codes)},
            sizes={"levels": self._level_counts(), "values": width},
            counts=counts,
        )

    def codings(self) -> list[ScaledNumber | CodedCategory]:
        layout = self.state["layout"]
        indicators = {place: at for at, place in enumerate(self.state["gapped"].tolist(), len(layout["numbers"]))}
        codings: list[ScaledNumber | CodedCategory] = []
        for place, column in enumerate(layout["numbers"]):
            centre, factor = self.state["centre"][place], self.state["factor"][place]
            spread = 1 / factor if factor else 0.0
            reach = 2 * spread * math.sinh(_CAP / 2)
            gap = indicators.get(place)
            codings.append(
                ScaledNumber(column, place, centre, spread, 2 * spread, (centre - reach, centre + reach), gap)
            )
        starts = accumulate(self._level_counts(), initial=0)
        for (column, codes), start in zip(sorted(layout["categories"].items()), starts, strict=False):
            places = {level: start + code for level, code in codes.items()}
            codings.append(CodedCategory(column, places, start + MISSING, start + RARE))
        return codings

    def _level_counts(self) -> list[int]:
        return [_roomy(FIRST_LEVEL + len(known)) for _, known in sorted(self.state["layout"]["categories"].items())]


def _roomy(size: int) -> int:
    """Round up, so that folds mostly have the same shapes and share one compiled network."""
    step = 2 ** max(2, size.bit_length() - 2)
    return math.ceil(size / step) * step
