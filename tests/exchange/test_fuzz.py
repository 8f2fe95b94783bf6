"""A damaged model file gives a ValueError that names it, or a model that works.

MAXMARGIN_FUZZ sets the number of rounds, for a longer run.
"""

import io
import os
import random
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_matrix

from maxmargin.formats.models.files import read_model, write_model
from maxmargin.formats.models.liblinear import write_liblinear
from maxmargin.formats.models.libsvm_writer import write_libsvm
from tests.exchange.models import one_vs_rest, pairwise, single
from tests.exchange.test_native_file import TABLE, forge

ROUNDS = int(os.environ.get("MAXMARGIN_FUZZ", "300"))
WORDS = [
    *(b"", b"0", b"1", b"-1", b"2", b"0.5", b"2147483647", b"99999999999999999999", b"1e308"),
    *(b"nan", b"inf", b"1:1", b"0:0", b"2147483646:1", b":", b"#", b"\xff\x00", b"SV", b"w"),
    *(b"linear", b"precomputed", b"one_class", b"MCSVM_CS", b"ONECLASS_SVM", b"rho", b"probA"),
]
VALUES = [
    *(None, True, 0, 1, -1, 2, 64, 2**31 - 1, 10**400, 0.5, "", "linear", "precomputed"),
    *("regression", "one_vs_rest", "<i8", "<f2", "<U2", "|S0", [], [1], [0, 0], {}),
    *({"$float": "nan"}, {"$array": ["<i8", [3], 0]}, {"$array": ["<f8", [], 0]}),
]


def refused_or_usable(path):
    try:
        model = read_model(path)
    except ValueError as error:
        message = str(error)
    else:
        str(model.certificate)
        if 0 < model.n_features < 10_000:
            with warnings.catch_warnings(action="ignore"):  # 1e308 is a valid coefficient
                scores = model.scores(csr_matrix(np.ones((2, model.n_features))))
                assert len(model.decide(scores)) == 2
                assert model.calibration is None or len(model.probabilities(scores)) == 2
        return False
    assert message.startswith(path)
    assert len(message) < 400
    return True


def damaged_text(text, chance):
    lines = [line.split() for line in text.splitlines()]
    for _ in range(chance.randint(1, 2)):
        line = chance.choice(lines)
        at = chance.randrange(len(line) + 1)
        match chance.randrange(5):
            case 0:
                lines.remove(line)
            case 1:
                lines.insert(chance.randrange(len(lines)), list(line))
            case 2:
                line.insert(at, chance.choice(WORDS))
            case _:
                line[at : at + 1] = [chance.choice(WORDS)]
    return b"".join(b" ".join(line) + b"\n" for line in lines)


@pytest.mark.parametrize(
    ("write", "model"),
    [
        (write_libsvm, pairwise("poly")),
        (write_libsvm, pairwise("linear", (1, 2))),
        (write_libsvm, single("one_class", "precomputed")),
        (write_liblinear, one_vs_rest()),
        (write_liblinear, single("one_class", "linear")),
    ],
)
def test_text_models(write, model):
    write(model, whole := io.BytesIO())
    chance, refusals = random.Random(0), 0
    for _ in range(ROUNDS):
        Path("damaged").write_bytes(damaged_text(whole.getvalue(), chance))
        refusals += refused_or_usable("damaged")
    assert ROUNDS / 2 < refusals < ROUNDS


def slots(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from slots(node[key])


@pytest.mark.parametrize(
    "model",
    [
        replace(pairwise(classes=(1, 2), sparse=True), preprocessing=TABLE),
        one_vs_rest().widened(2000),
    ],
)
def test_our_files_behind_a_valid_checksum(model):
    write_model(model, "model")
    chance, refusals = random.Random(0), 0

    def damage(document):
        parent, key = chance.choice(list(slots(document)))
        if chance.random() < 0.2:
            del parent[key]
        else:
            parent[key] = chance.choice(VALUES)

    for _ in range(2 * ROUNDS):
        forge(damage)
        refusals += refused_or_usable("forged")
    assert ROUNDS < refusals < 2 * ROUNDS
