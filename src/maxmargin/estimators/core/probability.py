"""What the `probability` parameter means: which rows are held out to fit the sigmoids."""

from typing import Any

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state

from maxmargin.selection.folds import Split
from maxmargin.selection.sigmoid_splits import sigmoid_splits
from maxmargin.training.subproblems import Dataset


def is_wanted(probability: Any) -> bool:
    """scikit-learn's default is the string "deprecated", which means off."""
    return not isinstance(probability, str) and bool(probability)


def calibration_splits(probability: Any, data: Dataset, seed: Any) -> list[Split]:
    """Every split of the user's splitter; or, for True, as few rows as the sigmoids need."""
    every_row = np.arange(len(data.y))
    if not isinstance(probability, bool | np.bool_):
        try:
            splits = check_cv(probability).split(every_row[:, None], data.y, data.groups)
            return [(every_row[kept], every_row[held_out]) for kept, held_out in splits]
        except (IndexError, TypeError) as error:
            raise ValueError(f"The splits in probability do not fit X: {error}.") from error
    # Like every other result of a fit, probabilities are the same each time unless asked not to be.
    return sigmoid_splits(data, check_random_state(seed or 0))
