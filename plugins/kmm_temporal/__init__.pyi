from .bins import Bins as Bins
from .daily_bins import DailyBins as DailyBins
from .decay_attention import DecayAttention as DecayAttention
from .pool import Pool as Pool
from .stack import Stack as Stack
from .summaries import Summaries as Summaries
from .summary import Summary as Summary
from .transformer import TemporalTransformer as TemporalTransformer
