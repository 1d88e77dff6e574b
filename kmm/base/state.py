"""What a fitted plugin holds."""

from typing import Any

# Nested dictionaries and lists of JSON values and numeric NumPy arrays: all that a saved model can hold.
State = dict[str, Any]
