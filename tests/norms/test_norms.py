"""The three norms, against closed forms, published values and a linear program."""

import itertools
import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.optimize
from hypothesis import given, settings
from hypothesis import strategies as st

import sosdecomp as sd
from sosdecomp.norms import sos_interval

KNOWN = json.loads((Path(__file__).parents[1] / "data/known_values.json").read_text("utf-8"))
KNOWN = {case["id"]: case for case in KNOWN}
INTERVALS = (sd.spectral_norm, sd.nuclear_norm, sos_interval)


def published(name):
    case = KNOWN[name]
    T = np.zeros((case["n"],) * case["order"])
    for *indices, value in case["entries"]:
        for ordered in itertools.permutations(indices):
            T[tuple(i - 1 for i in ordered)] = value
    return T


def random_tensor(d, order, seed=0):
    return sd.symmetrize(np.random.default_rng(seed).standard_normal((d,) * order))


def assert_closes_on(interval, truth, error=1e-9):
    assert interval.closed, interval
    assert interval.verify()
    assert interval.lower <= truth * (1 + error)
    assert interval.upper >= truth * (1 - error)


@pytest.mark.parametrize(
    "name",
    [
        "kofidis_regalia_min",
        "kolda_mayo_3_6_max",
        "nie_wang_reciprocal_n5_max",
        "monomial_xyz_max",
    ],
)
def test_published_spectral_norms(name):
    T, truth = published(name), KNOWN[name]["value"]
    interval = sd.spectral_norm(T)
    assert_closes_on(interval, abs(truth))
    assert np.linalg.norm(interval.vector) == pytest.approx(1, abs=1e-14)
    assert [sd.contract(T, interval.vector), interval.value] == pytest.approx([truth] * 2, abs=1e-9)
    assert sd.sos_norm(T) == pytest.approx(abs(truth), rel=1e-6)


@pytest.mark.parametrize("name", ["w_tensor_nuclear", "monomial_xyz_nuclear"])
def test_published_nuclear_norms(name):
    T, truth = published(name), KNOWN[name]["value"]
    interval = sd.nuclear_norm(T)
    assert_closes_on(interval, truth)
    assert interval.gap <= KNOWN[name]["tolerance"]
    assert sd.from_components(interval.components, interval.weights) == pytest.approx(T, abs=1e-7)
    assert np.vdot(T, interval.dual) == pytest.approx(truth, abs=1e-6)


def test_the_degree_rises_until_the_interval_closes():
    # On the sphere this is Motzkin's form less 1, so its norm is 1. Degree 6 cannot show that.
    x = sd.variables(3)
    T = published("motzkin_min") - ((x @ x) ** 3).forms[6].tensor
    assert_closes_on(sd.spectral_norm(T), 1)
    limited = sd.spectral_norm(T, max_degree=6)
    assert (limited.closed, limited.verify()) == (False, True)
    assert [limited.lower, limited.upper] == pytest.approx([1, 1.0045964], abs=2e-6)
    assert [sd.sos_norm(T), sd.sos_norm(T, 8)] == pytest.approx([1.0045964, 1], abs=2e-6)


@given(st.integers(0, 999), st.integers(1, 4), st.integers(3, 5), st.sampled_from([1e-9, 1, 1e9]))
@settings(max_examples=12)
def test_orthogonal_tensors_have_the_norms_of_their_weights(seed, d, order, factor):
    rng = np.random.default_rng(seed)
    weights = factor * rng.standard_normal(rng.integers(1, d + 1))
    U = np.linalg.qr(rng.standard_normal((d, len(weights))))[0]
    T = sd.from_components(U, weights, order)
    assert_closes_on(sd.spectral_norm(T), np.abs(weights).max())
    assert_closes_on(sd.nuclear_norm(T), np.abs(weights).sum())


@given(st.integers(0, 999), st.integers(3, 6))
@settings(max_examples=10)
def test_in_the_plane_a_fine_grid_gives_both_norms(seed, order):
    T, angles = random_tensor(2, order, seed), np.linspace(0, np.pi, 1500)
    c, s = np.cos(angles), np.sin(angles)
    powers = np.array([c ** (order - i) * s**i for i in range(order + 1)])
    entries = np.array([T[(0,) * (order - i) + (1,) * i] for i in range(order + 1)])
    values = (entries * [math.comb(order, i) for i in range(order + 1)]) @ powers
    least = scipy.optimize.linprog(np.ones(3000), A_eq=np.hstack([powers, -powers]), b_eq=entries)
    assert_closes_on(sd.spectral_norm(T), np.abs(values).max(), error=1e-4)
    assert_closes_on(sd.nuclear_norm(T), least.fun, error=1e-4)


@pytest.mark.parametrize(("d", "order"), [(5, 3), (4, 4)])
def test_random_tensors_close_and_obey_duality(d, order):
    T = random_tensor(d, order)
    spectral, nuclear = sd.spectral_norm(T), sd.nuclear_norm(T)
    assert all(interval.closed and interval.verify() for interval in (spectral, nuclear))
    assert spectral.upper < np.linalg.norm(T) < nuclear.lower
    assert np.vdot(T, T) <= spectral.lower * nuclear.lower


def test_nuclear_norms_with_tiny_weights_or_close_components():
    spread = sd.from_components(np.eye(3), [1, 1e-3, 1e-6])
    assert_closes_on(sd.nuclear_norm(spread), 1.001001)
    # At even order, the dual tensor ‖x‖⁴ shows that positive weights cannot be bettered.
    close = sd.from_components([[1, math.cos(0.03)], [0, math.sin(0.03)]], [2, 1], order=4)
    assert_closes_on(sd.nuclear_norm(close), 3)


@pytest.mark.parametrize("order", [3, 4])
def test_spectral_norms_at_dimension_15_need_no_sdp(order):
    interval = sd.spectral_norm(random_tensor(15, order))
    assert interval.closed
    assert all("SDP" not in solution.route for solution in interval.solutions)


def test_a_tensor_of_low_rank_is_measured_in_its_span():
    Q = np.linalg.qr(np.random.default_rng(0).standard_normal((70, 2)))[0]
    T = np.einsum("abc,ia,jb,kc->ijk", published("w_tensor_nuclear"), Q, Q, Q)
    assert_closes_on(sd.spectral_norm(T), 2 / 3)
    assert_closes_on(sd.nuclear_norm(T), 3**0.5)


@pytest.mark.parametrize("norm", INTERVALS)
@pytest.mark.parametrize("order", [3, 4])
def test_the_zero_tensor(norm, order):
    interval = norm(np.zeros((3,) * order))
    assert (interval.lower, interval.upper) == (0, 0)
    assert interval.closed
    assert interval.verify()


@pytest.mark.parametrize("norm", INTERVALS)
@pytest.mark.parametrize("order", [3, 4])
def test_with_no_time_the_interval_is_open_but_true(norm, order):
    T = random_tensor(4, order, seed=3)
    hurried, full = norm(T, time_limit=0), norm(T)
    assert "open" in str(hurried)
    assert hurried.verify()
    assert 0 < hurried.lower <= full.upper
    assert full.lower <= hurried.upper < math.inf


def test_large_input_gives_an_open_interval_and_never_a_guess():
    T = random_tensor(62, 3)
    interval = sd.spectral_norm(T)
    assert (interval.closed, interval.verify()) == (False, True)
    assert interval.upper == pytest.approx(sd.flattening_norm(T))
    with pytest.raises(sd.InputError, match=r"SoS norm in \[.*time_limit"):
        sd.sos_norm(T, time_limit=1)


@pytest.mark.parametrize("norm", INTERVALS)
def test_verify_rejects_changed_bounds_and_witnesses(norm):
    T = published("kofidis_regalia_max")
    interval, other = norm(T), norm(random_tensor(3, 4))
    changes = [
        {"lower": interval.lower * (1 + 1e-5)},
        {"upper": interval.upper * (1 - 1e-5)},
        {"lower": math.nan},
        {"upper": math.nan},
        {"tensor": 1.01 * T},
        {"tensor": 0.99 * T},
        {"solutions": interval.solutions[:1]},
        {"solutions": other.solutions},
    ]
    for name in {"vector", "weights", "components", "dual"} & set(vars(interval)):
        changes.append(
            {name: getattr(other, name) if name == "dual" else np.flip(getattr(interval, name))}
        )
    if hasattr(interval, "basis"):
        changes += [{"basis": 0.5 * interval.basis}, {"basis": interval.basis[:, :2]}]
    assert interval.verify()
    for change in changes:
        assert not replace(interval, **change).verify(), list(change)


def test_the_interval_keeps_its_own_tensor():
    T = published("monomial_xyz_max")
    interval = sd.spectral_norm(T)
    T *= 2
    assert interval.verify()


def test_asymmetry_widens_the_interval_or_is_refused():
    # This is e0 ⊗ e0 ⊗ v, so both of its norms are ‖v‖.
    T = np.zeros((2, 2, 2))
    T[0, 0] = 1, 0.1
    for norm in (sd.spectral_norm, sd.nuclear_norm):
        interval = norm(T)
        assert interval.lower < math.hypot(1, 0.1) < interval.upper
        assert interval.verify()
        with pytest.raises(sd.InputError, match="symmetrize"):
            norm(T[:, :, ::-1])
    T[0, 0] = 0, 3**0.5
    assert_closes_on(sd.nuclear_norm(T, symmetrize=True), 3**0.5)
    assert sd.sos_norm(T) == pytest.approx(2 / 3)


@pytest.mark.parametrize("norm", [sd.spectral_norm, sd.nuclear_norm, sd.sos_norm])
def test_bad_input(norm):
    T, degree = np.ones((2,) * 5), "degree" if norm is sd.sos_norm else "max_degree"
    for tensor, options, message in (
        (np.eye(3), {}, "at least 3 axes"),
        (np.ones((2, 2, 3)), {}, "equal sides"),
        (T * np.nan, {}, "NaN"),
        (T, {"tol": -1}, "tol=-1"),
        (T, {"time_limit": -1}, "time_limit=-1"),
        (T, {degree: 4}, "6 or more"),
        (T, {degree: 7}, "odd"),
    ):
        with pytest.raises(sd.InputError, match=message):
            norm(tensor, **options)
