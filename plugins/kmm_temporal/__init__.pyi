from .daily_bins import DailyBins as DailyBins
from .pool import Pool as Pool
from .stack import Stack as Stack
from .summary import Summary as Summary
from .transformer import TemporalTransformer as TemporalTransformer
