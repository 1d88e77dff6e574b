"""The dtype of all text."""

import numpy as np
import pandas as pd

# What pandas 3 calls `str`, spelled so that pandas 2.3 has it too.
TEXT = pd.StringDtype("pyarrow", na_value=np.nan)
