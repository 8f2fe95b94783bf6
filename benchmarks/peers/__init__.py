"""One adapter a solver. `prepare` returns the call to time, or None if it cannot run the case.

That call returns a fitted estimator which `maxmargin.certify` can judge.
"""

from functools import partial

from benchmarks.peers import intelex, liblinear, ours, scikit_learn, snap_ml

ADAPTERS = {
    "maxmargin": ours.prepare,
    "one thread": partial(ours.prepare, n_jobs=1),
    "cache auto": partial(ours.prepare, cache_size="auto"),
    "maxmargin, AVX2": ours.prepare,
    "scikit-learn": scikit_learn.prepare,
    "intelex": intelex.prepare,
    "intelex, float32": partial(intelex.prepare, dtype="float32"),
    "LIBLINEAR": liblinear.prepare,
    "multi-core LIBLINEAR": partial(liblinear.prepare, on_all_cores=True),
    "Snap ML": snap_ml.prepare,
}
