"""Which task a column of targets asks for."""

from contextlib import suppress

import numpy as np

from maxmargin.compute.arrays import Array
from maxmargin.messages import Notes, counted, label_text, listed
from maxmargin.model.model import Task

# A table's whole numbers are quantities once there are more different ones than this.
MOST_CLASSES = 50
# LIBSVM text can only number its classes, so there whole numbers are taken as classes, unless
# there are more than this and some occur once, as the ends of a range of counts do.
FEW_CLASSES = 10


def infer_task(y: Array, what: str, numbers_name_classes: bool) -> Task:
    """Raises ValueError where the targets could be classes or quantities."""
    values, counts = np.unique(y, return_counts=True)
    if y.dtype.kind != "f" and len(values) > max(MOST_CLASSES, len(y) / 2):
        raise ValueError(
            f"{what} holds {len(values):,} different labels in {len(y):,} rows, so it looks like "
            "an identifier; choose another `target`, or insist with `task=classification`"
        )
    if y.dtype.kind != "f" or len(values) <= 2:
        return "classification"
    if (values != values.round()).any():
        return "regression"
    if numbers_name_classes and (len(values) <= FEW_CLASSES or counts.min() > 1):
        return "classification"
    if len(values) > MOST_CLASSES or len(values) > max(FEW_CLASSES, len(y) / 2):
        return "regression"
    raise ValueError(
        f"{what} holds {len(values)} different whole numbers, from {values[0]:g} to "
        f"{values[-1]:g}, which could be classes or quantities; choose with "
        "`task=classification` or `task=regression`"
    )


def normal_rows(labels: Array, positive: str, name: str, notes: Notes) -> Array:
    """Which rows one class is learned from: all but the anomalies, whose label is `positive`."""
    kinds, codes = np.unique(labels, return_inverse=True)
    texts = list(map(label_text, kinds.tolist()))
    if labels.dtype.kind == "f":
        with suppress(ValueError):
            positive = label_text(float(positive))  # as "+1" is
    found = [text == positive for text in texts]
    if not any(found):
        found = [text.casefold() == positive.strip().casefold() for text in texts]
    is_anomaly = np.array(found)[codes]
    if is_anomaly.all():
        raise ValueError(f"every row of {name} is {positive!r}, which `positive` calls an anomaly")
    if is_anomaly.any():
        notes.add(f"left out of training: {counted(is_anomaly.sum(), 'row')} of {positive!r}")
    else:
        notes.warn(f"no row of {name} is {positive!r}, so all count as normal: {listed(texts)}")
    return np.asarray(~is_anomaly)


def as_classes(y: Array) -> Array:
    """Integers where the labels are whole, and otherwise text, which every classifier takes."""
    if y.dtype.kind != "f":
        return y
    if (y == y.round()).all() and np.abs(y).max() <= 2**53:
        return y.astype(np.int64)
    return np.array([label_text(label) for label in y.tolist()])
