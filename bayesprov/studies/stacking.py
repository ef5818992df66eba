"""Join the tables of several fits into one tidy table."""

from collections.abc import Mapping
from typing import Any

import pandas as pd


def stacked(tables: Mapping[Any, pd.DataFrame], *names: str) -> pd.DataFrame:
    """Stack the tables, with their keys as the first columns, under these names."""
    return pd.concat(tables, names=list(names)).reset_index(list(names)).reset_index(drop=True)
