"""Against values worked out on paper."""

import numpy as np
import pytest

from flowsieve.validation.significance import corrected_t_test, holm, mcnemar_test


def test_the_corrected_t_test():
    # Mean 0.02 and variance 0.0001, so t² = 0.0004 / (0.0001 · (1/3 + 1/2)) = 4.8. With two degrees
    # of freedom, p = 1 − √(t² / (t² + 2)) = 1 − √(12/17). The plain test would give 0.074.
    assert corrected_t_test([0.01, 0.02, 0.03], 1 / 2) == pytest.approx(0.159832, abs=1e-6)


@pytest.mark.parametrize(("differences", "p"), [([0.1], None), ([0.1] * 3, None), ([0.0] * 3, 1)])
def test_no_variance_gives_no_false_certainty(differences, p):
    assert corrected_t_test(differences, 1 / 2) == p


def test_mcnemars_test():
    # Of ten disputed rows, one side wins nine: p = 2 · (1 + 10) / 2¹⁰.
    first = np.array([True] * 9 + [False] + [True] * 30 + [False] * 5)
    second = np.array([False] * 9 + [True] + [True] * 30 + [False] * 5)
    assert mcnemar_test(first, second) == pytest.approx(22 / 1024)
    assert mcnemar_test(first, first) == 1


def test_holms_adjustment():
    assert holm([0.04, None, 0.01, 0.03, 0.9]) == pytest.approx([0.09, None, 0.04, 0.09, 0.9])
