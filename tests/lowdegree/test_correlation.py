"""corr2 against brute force, rational arithmetic, closed forms and reference values.

reference_values.json comes from the project's reference material, where an independent prototype
computed it by brute force and by conjugate gradients.
"""

import itertools
import json
import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sosdecomp import InputError, TooLargeError
from sosdecomp import lowdegree as ld
from sosdecomp.lowdegree import correlation, hypergraphs
from sosdecomp.lowdegree.covers import even_covers

W = [1, "3/4", "-1/2"]
CASES = json.loads(Path(__file__).with_name("reference_values.json").read_text())
CONVENTIONS = st.sampled_from(["all", "top", "upper", "tensor", {1, 2}, {2, 3}])


@pytest.mark.parametrize("case", CASES, ids=lambda c: "{n}-{r}-{k}-{degree}-{entries}".format(**c))
def test_reference_values(case):
    weights = case.get("weights") or [1, (case["tail"], case["r"] - 1)]
    value = ld.corr2(case["n"], weights, case["degree"], case["k"], case["entries"])
    assert value == pytest.approx(case["corr2"], rel=1e-12, abs=0)


@pytest.mark.parametrize(
    ("sizes", "counts"),
    [
        ((1, 2, 3), [1, 2, 14, 58, 417, 2842]),
        ((1, 3), [1, 0, 8, 0, 133, 0]),
        ((3,), [0, 0, 2, 0, 44, 0, 2031]),
        ((1, 2, 3, 4), [1, 3, 25, 216, 3033]),
    ],
)
def test_numbers_of_classes(sizes, counts):
    covers = even_covers(sizes, len(counts), slots=11)
    assert [len(level) for level in covers.values()] == counts


@given(st.lists(st.integers(0, 31), min_size=7, max_size=7), st.permutations(range(5)))
def test_relabelled_hypergraphs_share_their_canonical_form(masks, order):
    def relabel(masks, order):
        return [sum((mask >> e & 1) << int(order[e]) for e in range(5)) for mask in masks]

    graphs = [masks, relabel([masks[0], *masks[:0:-1]], order)]
    (form,), _, orders = hypergraphs.canonical(np.array(graphs, dtype=np.uint8), 5)
    for graph, places in zip(graphs, orders, strict=True):
        root, *rest = relabel(graph, places)
        assert [root, *sorted(rest, reverse=True)] == form.tolist()


@settings(max_examples=60)
@given(
    n=st.integers(1, 4),
    tail=st.lists(st.sampled_from(["1", "-1", "1/2", "-2/3", "1/3", "3/2"]), max_size=3),
    degree=st.integers(0, 4),
    k=st.integers(3, 5),
    entries=CONVENTIONS,
)
def test_equals_brute_force(n, tail, degree, k, entries):
    case = (n, [1, *tail], degree, k, entries)
    assert ld.corr2(*case) == pytest.approx(ld.brute_force_corr2(*case), abs=1e-9)


@settings(max_examples=60)
@given(
    n=st.sampled_from([2, 7, 1000, 10**9, 10**40]),
    tail=st.lists(
        st.tuples(
            st.sampled_from([0.5, 0.5000001, 1 / 3, -1, 1 - 1e-9, 1e-9, 1e6]),
            st.sampled_from([1, 2, 10**4, 10**13, 10**57]),
        ),
        max_size=3,
    ),
    degree=st.integers(1, 4),
    entries=CONVENTIONS,
)
def test_floats_equal_rationals_at_any_scale(n, tail, degree, entries):
    case = (n, [1, *tail], degree, 3, entries)
    exact = ld.corr2(*case, exact=True)
    assert ld.corr2(*case) == pytest.approx(float(exact), rel=1e-13, abs=0)
    assert ld.mmse(*case) == pytest.approx(float(1 - exact), rel=1e-13, abs=0)


@pytest.mark.parametrize(("n", "r"), [(10**8, 10**9), (10**4, 8)])
def test_degree_five_where_conjugate_gradients_stall(n, r):
    weights = ld.tail_weights(r, 0.5)
    exact = float(ld.mmse(n, weights, 5, exact=True))
    assert ld.mmse(n, weights, 5) == pytest.approx(exact, rel=1e-13, abs=0)


def test_degree_seven_crosses_one_half_near_exponent_ten_sevenths():
    below, above = (ld.corr2(10**21, [1, (0.5, 10**e)], 7, entries="top") for e in (30, 32))
    assert below > 0.99 and above < 0.01


def test_floats_that_cannot_be_trusted_give_way_to_balls_or_to_an_error(monkeypatch):
    monkeypatch.setattr(correlation, "_MOST_MULTIPLICATIONS", 0)
    for case in [(10**60, [1, (0.5, 10**79)], 3), (10**60, [1, 0.5, 0.25], 4)]:
        assert ld.mmse(*case) == pytest.approx(float(ld.mmse(*case, exact=True)), rel=1e-15, abs=0)
    monkeypatch.setattr(correlation, "MOST_DENSE_CLASSES", 0)
    with pytest.raises(TooLargeError, match="at least 4e-60, its value at degree 1"):
        ld.corr2(10**60, [1, (0.5, 10**60)], 2)


def test_rational_results():
    assert ld.corr2(4, W, 2, exact=True) == Fraction(703, 1070)
    assert ld.corr2(4, W, 3, exact=True) == Fraction(42461530681, 58023821955)
    assert ld.mmse(4, [1, 0.1], 1, exact=True) == Fraction(1, 101)
    assert ld.mmse(3, [1, 0.5], 3, exact=True) == 0


@pytest.mark.parametrize(("k", "degree"), [(3, 3), (8, 3), (80, 2)])
def test_equal_weights_give_one_over_r(k, degree):
    assert ld.corr2(10**5, [(7, 10**12)], degree, k, exact=True) == Fraction(1, 10**12)


@pytest.mark.parametrize(
    "weights",
    [
        [4, 2, 2, 2],
        [-1, (-0.5, 3)],
        [(1, 1), ["1/2", 2.0], (0.3, 0), Fraction(1, 2)],
        np.array([1, 0.5, 0.5, 0.5], dtype=np.float32),
        itertools.chain([1], itertools.repeat(" 0.5 ", 3)),
    ],
)
def test_ways_to_write_the_same_weights(weights):
    assert ld.corr2(1e3, weights, 3, entries="ALL") == ld.corr2(1000, ld.tail_weights(4, 0.5), 3)


def test_degree_limits():
    limits = [ld.degree_limit(3, entries) for entries in ("all", "tensor", "upper", "top")]
    assert limits == [6, 6, 7, 7] and ld.degree_limit(4) == 5
    assert [ld.entry_sizes(4, entries) for entries in ("upper", "tensor")] == [(3, 4), (2, 4)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n": 0}, "n=0"),
        ({"n": 2.5}, "n=2.5"),
        ({"n": "1e999999999"}, "more than 1000 digits"),
        ({"weights": [1, 0]}, r"weights\[1\] is zero"),
        ({"weights": [1, (0, 10**12)]}, r"weights\[1\] is zero"),
        ({"weights": [1, math.nan]}, "not a finite number"),
        ({"weights": [1, "1/0"]}, "not a finite number"),
        ({"weights": [1, (0.5, -1)]}, "count"),
        ({"weights": [1, (0.5, 2, 3)]}, "not a finite number"),
        ({"weights": []}, "empty"),
        ({"weights": 0.5}, "not a list"),
        ({"weights": "12"}, "not a list"),
        ({"degree": -1}, "degree=-1"),
        ({"degree": 7}, "limit of 6"),
        ({"degree": 10**9, "entries": "top"}, "limit of 7"),
        ({"degree": 6, "exact": True}, "ask for a float"),
        ({"k": 2}, "k=2"),
        ({"k": 10**6}, "past the limit"),
        ({"entries": "some"}, "all, top, upper, tensor"),
        ({"entries": {4}}, "sizes from 1 to 3"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(InputError, match=message):
        ld.corr2(**({"n": 100, "weights": W, "degree": 3} | change))


@pytest.mark.parametrize(
    "case", [(7, W, 2), (4, [1, (1, 10**12)], 2), (20, [1], 9), (10, [1, 1], 5)]
)
def test_brute_force_refuses_large_cases(case):
    with pytest.raises(TooLargeError, match="Brute force"):
        ld.brute_force_corr2(*case)


def test_critical_rank():
    assert ld.critical_rank(100, 1) == 5  # 1/p_2 = 4/(r + 3)
    assert ld.critical_rank(100, 2, entries="top") == 0
    r = ld.critical_rank(2000, 3)
    assert ld.corr2(2000, [1, (0.5, r - 1)], 3) >= 0.5 > ld.corr2(2000, [1, (0.5, r)], 3)
    assert math.log10(ld.critical_rank(10**12, 5)) == pytest.approx(17.24, abs=0.005)
    with pytest.raises(InputError, match="no transition"):
        ld.transition_exponent(2, entries="top")
