"""Watching, from outside, the fits that a command or an estimator starts."""

from contextlib import contextmanager
from unittest import mock

from maxmargin.estimators.core.base import Estimator


@contextmanager
def observe(observer):
    fit = Estimator._fit

    def observed(*arguments, **settings):
        return fit(*arguments, **settings | {"observer": observer})

    with mock.patch.object(Estimator, "_fit", observed):
        yield
