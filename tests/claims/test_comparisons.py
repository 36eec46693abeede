import json
import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from sosdecomp import claims
from sosdecomp.claims import comparisons as c

HOLDS, FAILS = c.at_most("x", 1, 2), c.at_most("x", 3, 2)
VACUOUS, UNDEFINED = FAILS.provided(False, "b >= 0"), c.at_most("x", math.nan, 2)


def events(count, draws):
    return np.arange(draws) < count


@pytest.mark.parametrize(
    ("checks", "controls", "status"),
    [
        ([HOLDS], [FAILS], "passed"),
        ([HOLDS, FAILS], [FAILS], "failed"),
        ([HOLDS], [FAILS, HOLDS], "failed"),
        ([HOLDS], [], "failed"),
        ([], [FAILS], "failed"),
        ([HOLDS, VACUOUS], [FAILS], "vacuous"),
        ([HOLDS.provided(False, "b >= 0")], [FAILS], "vacuous"),
        ([VACUOUS, FAILS], [FAILS], "failed"),
        ([HOLDS], [VACUOUS], "failed"),
        ([UNDEFINED], [FAILS], "failed"),
        ([HOLDS], [UNDEFINED], "failed"),
        ([c.at_most("x", 1, math.nan)], [FAILS], "failed"),
        ([c.observed("x", 1)], [FAILS], "failed"),
    ],
)
def test_a_claim_passes_only_if_its_checks_hold_and_its_controls_fail(checks, controls, status):
    result = claims.Result(
        claim=claims.describe("unlift"), seed=0, checks=checks, controls=controls
    )
    assert result.status == status
    assert result.passed == (status == "passed")


def test_the_headline_is_the_check_that_fails():
    result = claims.check("lift-geometry")
    assert replace(result, checks=(HOLDS, VACUOUS, FAILS)).headline is FAILS


def test_each_relation_has_its_own_sides():
    def outcomes(compare):
        return [compare("x", value, 1, 0.1).outcome == "holds" for value in (0.8, 0.95, 1.05, 1.2)]

    assert outcomes(c.at_most) == [True, True, True, False]
    assert outcomes(c.at_least) == [False, True, True, True]
    assert outcomes(c.equal) == [False, True, True, False]
    assert [c.within("x", value, 1, 2).outcome for value in (0, 1, 3)] == [
        "fails",
        "holds",
        "fails",
    ]


@given(st.integers(1, 3000), st.floats(0, 1))
def test_intervals_are_clopper_pearson(draws, share):
    count = round(share * draws)
    exact = scipy.stats.binomtest(count, draws).proportion_ci(0.95, "exact")
    assert c.frequency("x", events(count, draws)).interval == pytest.approx(exact, abs=1e-8)


@given(st.integers(500, 5000), st.floats(0.1, 0.9))
def test_a_count_fails_just_past_the_binomial_quantile(draws, p):
    low, high = scipy.stats.binom.ppf([1e-6, 1 - 1e-6], draws, p)
    for compare, edge, step in (
        (c.probability_at_most, high, 1),
        (c.probability_at_least, low, -1),
        (c.probability_is, high, 1),
        (c.probability_is, low, -1),
    ):
        assert compare("x", events(edge, draws), p).outcome == "holds"
        assert compare("x", events(edge + step, draws), p).outcome == "fails"


def test_a_mean_fails_beyond_six_standard_errors():
    samples = np.random.default_rng(0).standard_normal(50)
    mean, error = samples.mean(), scipy.stats.sem(samples)
    assert c.mean_is("x", samples, mean + 5.9 * error).outcome == "holds"
    assert c.mean_is("x", samples, mean + 6.1 * error).outcome == "fails"
    assert c.mean_at_most("x", samples, mean + 100).outcome == "holds"
    assert c.mean_at_most("x", samples, mean - 6.1 * error).outcome == "fails"
    expected = scipy.stats.ttest_1samp(samples, 0).confidence_interval()
    assert c.mean_is("x", samples, 0).interval == pytest.approx(expected)


def test_the_tightest_of_many_hides_no_failure():
    assert c.tightest([HOLDS, FAILS, VACUOUS]).outcome == "fails"
    assert c.tightest([HOLDS, UNDEFINED]).outcome == "undefined"
    assert c.tightest([VACUOUS, VACUOUS]).outcome == "vacuous"
    assert c.tightest([HOLDS, c.at_most("x", 1.5, 2)]).measured == 1.5


def test_comparisons_become_strict_json():
    data = c.at_most("x", math.nan, 2, d=np.int64(3), t=Fraction(1, 2)).to_dict()
    parsed = json.loads(json.dumps(data, allow_nan=False))
    assert (parsed["measured"], parsed["sizes"]) == (None, {"d": 3, "t": "1/2"})
