"""Each rung is reached where it should be, and agrees with the stated SDP."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sosdecomp as sd
from sosdecomp.solve import ladder


def agrees_with_the_stated_sdp(program, solution):
    stated = program.solve("scs")
    return (
        solution.status == stated.status == "optimal"
        and solution.verify()
        and solution.pseudo_expectation.degree == program.degree
        and solution.value == pytest.approx(stated.value, abs=5e-6)
    )


@given(st.integers(2, 5), st.integers(1, 5), st.floats(0, 4), st.integers(0, 10**6))
def test_the_default_route_agrees_with_the_stated_sdp(d, k, noise, seed):
    T, _ = sd.planted_orthogonal(d, min(k, d), noise, seed)
    program = sd.orthogonal_program(T, min(k, d))
    assert agrees_with_the_stated_sdp(program, program.solve())


@pytest.mark.parametrize(("d", "k", "noise"), [(40, 40, 0.5), (40, 15, 0.3)])
def test_rung_one_certifies_light_noise(d, k, noise):
    T, U = sd.planted_orthogonal(d, k, noise)
    solution = sd.orthogonal_program(T, k).solve()
    assert solution.status == "optimal" and "rung 1" in solution.route
    assert sd.match(U, solution.optimizers()).min() > 0.98


def test_rung_one_copes_with_widely_spread_weights():
    weights = np.logspace(0, 6, 10)
    solution = sd.orthogonal_program(sd.planted_orthogonal(10, weights=weights)[0]).solve(rungs=1)
    assert solution.status == "optimal"
    assert solution.value == pytest.approx(weights.mean())


def test_real_data_needs_a_frame_and_no_sdp():
    T = np.load(Path(__file__).parent.parent / "data/digits12.npy")
    solution = sd.orthogonal_program(T).solve(rungs=2)
    assert solution.status == "optimal" and solution.optimizers().shape[1] > 12
    assert solution.bound == pytest.approx(0.980310, abs=1e-6)


@pytest.mark.parametrize("slack", [None, 1.3])
def test_lifted_programs_close_on_the_face(slack):
    T, _ = sd.planted_overcomplete(6, 8, rng=1)
    solution = sd.lifted_program(T, 8, cap=slack and slack / 8).solve(rungs=2)
    reference = sd.lifted_program(T, 8, degree=6, cap=slack and slack / 8).solve("scs")
    assert solution.status == "optimal" and solution.pseudo_expectation.degree == 12
    assert solution.value == pytest.approx(reference.value, abs=5e-6)


def test_a_constraint_that_the_search_ignores_sends_it_to_the_sdp():
    program = sd.orthogonal_program(sd.planted_orthogonal(4, noise=0.3)[0])
    narrowed = program.subject_to(program.x[0] >= 0)
    solution = narrowed.solve()
    assert "SDP" in solution.route and solution.value < program.solve().value - 0.01
    assert agrees_with_the_stated_sdp(narrowed, solution)


@pytest.mark.parametrize("solver", ["auto", "scs"])
def test_the_second_cap_alone_forces_isotropy(solver):
    program = sd.orthogonal_program(sd.planted_orthogonal(5, noise=0.3)[0])
    solution = program.without(program.constraints[0]).solve(solver)
    assert solution.status == "optimal" and solution.verify()
    assert solution.value == pytest.approx(program.solve().value, abs=2e-6)


def test_the_third_cap_alone_is_weaker_and_clarabel_finishes_it():
    program = sd.orthogonal_program(sd.planted_orthogonal(4, noise=0.3)[0])
    solution = program.without(*program.constraints[:2]).solve()
    assert solution.status == "optimal" and solution.value > program.solve().value + 1e-3


def test_a_rung_that_is_too_large_leaves_a_checked_feasible_result(monkeypatch):
    program = sd.orthogonal_program(sd.planted_orthogonal(8, noise=3)[0])
    optimum = program.solve().value
    monkeypatch.setattr(ladder, "LARGEST_FACE", 10)
    solution = program.solve()
    assert solution.status == "feasible" and solution.verify() and "too large" in solution.route
    assert solution.value < optimum < solution.bound


def test_the_fast_route_loads_no_heavy_library():
    script = (
        "import sys, sosdecomp as sd\n"
        "sd.decompose(sd.planted_orthogonal(6, noise=0.1)[0])\n"
        "print(sorted({'cvxpy', 'matplotlib', 'sympy', 'sklearn', 'h5py'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_scs_converges_under_a_cap_with_little_room():
    program = sd.lifted_program(sd.planted_orthogonal(2)[0], 3, degree=4, cap=1.01 / 4)
    assert program.solve("scs", max_iterations=1000).status == "optimal"


@pytest.mark.parametrize("solver", ["auto", "scs"])
def test_a_multiple_of_the_sphere_does_not_loosen_the_tolerance(solver):
    x = sd.variables(3)
    padded = x[0] * x[1] * x[2] + 1e4 * (x @ x - 1)
    solution = sd.SphereProgram(x, 4).maximize(padded).solve(solver)
    assert solution.status == "optimal" and solution.scale < 1
    assert solution.value == pytest.approx(27**-0.5, abs=1e-6)


def test_a_search_that_is_cut_short_still_meets_the_cap():
    program = sd.lifted_program(sd.planted_overcomplete(10, 15)[0], 15)
    solution = program.solve(time_limit=0)
    assert solution.status == "feasible" and solution.verify()
