import math
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sosdecomp import InputError
from sosdecomp import lowdegree as ld
from sosdecomp.claims.paper import literal

TAILS = st.lists(st.fractions(-1, 1, max_denominator=9).filter(bool), min_size=3, max_size=3)


def test_worked_examples():
    exact = ld.upper_bounds(4, literal.W, 3, exact=True)
    assert (exact.b19, exact.b23) == (Fraction(6011, 972), Fraction(2275, 36))
    bounds = ld.upper_bounds(100, ld.tail_weights(10**4, 0.5), 3)
    assert (bounds.b19, bounds.b23) == pytest.approx((9.630609e-4, 9.632821e-4), rel=1e-7)


@settings(max_examples=2)
@given(TAILS)
def test_degree_four_equals_the_literal_recurrence(tail):
    weights = [Fraction(1), *tail]
    v, bounds = literal.recurrence(3, weights, 4), ld.upper_bounds(3, weights, 4, exact=True)
    assert (bounds.b19, bounds.b23) == literal.bounds(v, weights)
    for cover in ld.recurrence(3, weights, 4):
        assert cover.v == v[tuple(sorted(sum(1 << i for i in s) for s in cover.example))]


@given(st.integers(1, 10**4), TAILS, st.integers(1, 10**8), st.integers(0, 4), st.integers(3, 4))
def test_the_bounds_lie_above_corr2(n, tail, count, degree, k):
    case = (n, [1, *((weight, count) for weight in tail)], degree, k)
    bounds = ld.upper_bounds(*case)
    assert ld.corr2(*case) <= bounds.b19 * (1 + 1e-14) and bounds.b19 <= bounds.b23


def test_a_bound_past_the_range_of_floats_is_infinite():
    assert ld.upper_bounds(10**200, [1, (0.5, 9)], 3).b19 == math.inf


def test_the_bounds_need_enough_components():
    with pytest.raises(InputError, match="r >= degree"):
        ld.upper_bounds(10, [1, 0.5], 3)


def test_theorem_2_1_starts_at_its_least_rank():
    least = 19 * 27 * 2**7 * 4 * 1000
    assert ld.theorem_2_1_rank(100, 2, smallest=0.5) == least
    assert ld.theorem_2_1_rank(2, 1) == math.ceil(19 * 27 * 2**1.5)
    met, missed = (ld.theorem_2_1(100, ld.tail_weights(r, 0.5), 2) for r in (least, least - 1))
    assert met and met.mmse_bound == pytest.approx(0.9)
    assert not missed and "(6) needs" in str(missed)
    assert "largest" in ld.theorem_2_1(100, [1, (2, 10**30)], 2).failing[0]


def test_theorem_2_2_names_what_fails():
    check = ld.theorem_2_2(10**186, [1, 0.5])
    assert check.holds and check.degree == 2571 and "n_0" in check.unchecked[0]
    assert [ld.theorem_2_2(10**e, [1, 0.5]).mmse_bound < 1 for e in (279, 282)] == [False, True]
    (rank,) = ld.theorem_2_2(10**183, [1, 0.5]).failing
    gap = ld.theorem_2_2(10**900, [1, "0.999999999999999999"]).failing[0]
    assert rank.startswith("(7)") and "lambda_2" in gap
    assert not ld.theorem_2_2(10**900, [1, -1]) and not ld.theorem_2_2(1, [1])
