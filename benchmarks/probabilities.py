"""What `probability=True` costs, in fits, and its log loss beside CalibratedClassifierCV's.

    python -m benchmarks.probabilities DATA_FOLDER [CASE ...]

The folder holds NAME.train.svm.xz, and NAME.test.svm.xz where there is one; otherwise a third of
the rows are the test. CalibratedClassifierCV(ensemble=False) wraps the same estimator, so the two
log losses differ only by the calibration. Fits with and without probabilities take turns.
"""

import argparse
import time
from pathlib import Path

from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

import maxmargin as mm
from benchmarks.batches import embeddings

CASES = {
    "heart_scale": ("heart_scale", mm.SVC()),
    "splice": ("splice", mm.SVC(C=10)),
    "svmguide1": ("svmguide1", mm.SVC(C=10)),
    "svmguide2": ("svmguide2", mm.SVC(C=10)),
    "a9a": ("a9a", mm.SVC(gamma=0.05)),
    "ijcnn1": ("ijcnn1", mm.SVC(C=32, gamma=2)),
    "usps": ("usps", mm.SVC(C=10)),
    "letter": ("letter", mm.SVC(C=16, gamma=4)),
    "heart_scale-linear": ("heart_scale", mm.LinearSVC()),
    "svmguide2-linear": ("svmguide2", mm.LinearSVC()),
    "few-shot": ("few-shot", mm.SVC()),
    "a9a-linear": ("a9a", mm.LinearSVC()),
    "a9a-hinge": ("a9a", mm.LinearSVC(loss="hinge")),
    "usps-linear": ("usps", mm.LinearSVC(C=0.01)),
    "imdb-linear": ("imdb_tfidf", mm.LinearSVC()),
    "news20-linear": ("news20_tfidf", mm.LinearSVC()),
}


def load(folder, name):
    if name == "few-shot":
        (X, y), (X_test, y_test) = embeddings(100, 500), embeddings(100, 500, seed=1)
        return X, X_test, y, y_test
    X, y = mm.read_svmlight(folder / f"{name}.train.svm.xz")
    test = folder / f"{name}.test.svm.xz"
    if not test.exists():
        return train_test_split(X, y, test_size=1 / 3, stratify=y, random_state=0)
    X_test, y_test = mm.read_svmlight(test, n_features=X.shape[1])
    return X, X_test, y, y_test


def seconds(estimator, X, y):
    started = time.perf_counter()
    estimator.fit(X, y)
    return time.perf_counter() - started


def compare(plain, X, X_test, y, y_test, repeats):
    ours = clone(plain).set_params(probability=True)
    turns = [(seconds(plain, X, y), seconds(ours, X, y)) for _ in range(repeats)]
    without, with_probabilities = map(min, zip(*turns, strict=True))
    wrapper = CalibratedClassifierCV(plain, ensemble=False)
    wrapped = seconds(wrapper, X, y)
    our_loss, their_loss = (log_loss(y_test, m.predict_proba(X_test)) for m in (ours, wrapper))
    return (
        f"{without:.4f} | {with_probabilities / without:.2f} | {wrapped / without:.1f} "
        f"| {our_loss:.4f} | {their_loss:.4f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; all by default")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_intermixed_args()
    print("| Case | Rows | One fit, s | Our fits | Wrapper's fits | Our log loss | Wrapper's |")
    for case in arguments.cases or CASES:
        name, estimator = CASES[case]
        data = load(arguments.folder, name)
        figures = compare(estimator, *data, arguments.repeats)
        print(f"| {case} | {data[0].shape[0]:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
