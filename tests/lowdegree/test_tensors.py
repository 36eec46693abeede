"""The models, the estimator and the detection test, on real tensors."""

import itertools
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest

import sosdecomp as sd
from sosdecomp import lowdegree as ld
from sosdecomp.claims.paper.literal import W, network_mean
from sosdecomp.lowdegree import einsum
from sosdecomp.lowdegree.detection import TETRAHEDRON
from sosdecomp.lowdegree.networks import moebius_terms


def gaussian(n):
    return ld.null_tensor(n, [1], rng=n)


@pytest.mark.parametrize("k", [3, 4, 5])
def test_instances_follow_their_definition(k):
    spiked, free = ld.largest_component(3, 7, 0.25, k), ld.semirandom(3, 7, 0.25, k)
    assert spiked.weights.tolist() == [1.25] + [1] * 6
    assert free.weights.min() >= 1 and free.weights.max() <= 1.25 and free.weights.std() > 0
    for instance in (spiked, free):
        assert set(instance.components.ravel()) == {-1, 1}
        for index in itertools.product(range(3), repeat=k):
            entry = instance.components[list(index)].prod(axis=0) @ instance.weights
            assert instance.tensor[index] == pytest.approx(entry)


def test_noise_is_symmetric_with_the_stated_deviation():
    instance = ld.random_instance(30, [1, 2], noise=3)
    noise = instance.tensor - sd.from_components(instance.components, instance.weights)
    assert np.allclose(noise, sd.symmetrize(noise)) and noise.std() == pytest.approx(3, rel=0.05)
    assert ld.null_tensor(30, [3, (2, 4)]).std() == pytest.approx(5, rel=0.05)


@pytest.mark.parametrize(("k", "r", "delta"), [(3, 4001, 0.5), (5, 30, 2.01), (4, 31, "1/3")])
def test_the_shortcut_works_at_every_order(k, r, delta):
    instance = ld.largest_component(9, r, delta, k)
    a = instance.components[:, 0]
    assert np.array_equal(ld.noiseless_shortcut(instance.tensor, r, delta), a * a[0] ** (k - 1))


def test_numbers_of_terms():
    networks = (*ld.NETWORKS.values(), TETRAHEDRON)
    assert [len(moebius_terms(network)) for network in networks] == [2, 25, 777, 4]


@pytest.mark.parametrize("small", [0, 2**21], ids=["looped", "whole"])
def test_fast_means_equal_literal_means(monkeypatch, small):
    monkeypatch.setattr(einsum, "_SMALL", small)
    T = gaussian(8)
    for degree in (3, 5):
        literal = [network_mean(T, ld.NETWORKS[degree], leg) for leg in (0, 7)]
        assert ld.network_estimate(T, degree)[[0, 7]] == pytest.approx(literal, abs=1e-12)
    assert ld.detection_statistic(T) == pytest.approx(network_mean(T, TETRAHEDRON), abs=1e-12)


def test_looped_contractions_of_degree_seven_equal_einsum(monkeypatch):
    monkeypatch.setattr(einsum, "_SMALL", 0)
    T = gaussian(3)
    contractor = einsum.Contractor(T)
    for nodes, _ in moebius_terms(ld.NETWORKS[7])[::4]:
        expected = np.einsum(*(x for node in nodes for x in (T, node)), [0])
        assert contractor.contract(nodes, [0]) == pytest.approx(expected)


def test_degree_seven_is_exact_on_one_component():
    instance = ld.random_instance(11, [2])
    assert ld.network_estimate(instance.tensor, 7) == pytest.approx(128 * instance.components[:, 0])


def test_the_estimator_recovers_an_overcomplete_spike_in_bounded_memory():
    instance = ld.random_instance(50, ld.tail_weights(70, 0.4))
    tracemalloc.start()
    estimate = ld.network_estimate(instance.tensor)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(np.sign(estimate), instance.components[:, 0])
    assert peak < 12 * instance.tensor.nbytes  # one array with four indices would be 50 times


def test_exact_errors():
    assert ld.network_error(6, W, 3, exact=True) == Fraction(17911, 20480)
    assert ld.network_error(8, W, 5, exact=True) == Fraction(34790545, 22020096)
    assert ld.network_error(10**9, [1, 0.5], 7) == pytest.approx(0.5**14)


def test_detection_separates_at_a_rank_where_recovery_fails():
    n, weights = 40, [3, (1.5, 1599)]
    planted = ld.detect(ld.random_instance(n, weights).tensor, weights)
    null = ld.detect(ld.null_tensor(n, weights), weights)
    assert planted.low_rank and not null.low_rank and ld.corr2(n, weights, 5) < 0.1
    assert planted.threshold == (81 + 1599 * 1.5**4) / 2
    assert planted.moments.separation == pytest.approx(n**3 / (4.9 * 1600), rel=0.2)


def test_the_null_variance_matches_samples():
    rng = np.random.default_rng(0)
    samples = [ld.detection_statistic(ld.null_tensor(9, [2], rng=rng)) for _ in range(400)]
    variance = float(ld.detection_moments(9, [2]).null_variance)
    assert np.var(samples) == pytest.approx(variance, rel=0.3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ld.random_instance(10, [1, (0.5, 10**12)]), "GB of memory"),
        (lambda: ld.semirandom(10, 10**12, 0.5), "GB of memory"),
        (lambda: ld.largest_component(10**6, 5, 0.5), "GB of memory"),
        (lambda: ld.largest_component(5, 5, 0), "no largest weight"),
        (lambda: ld.largest_component(5, 5, 0.5, k=2), "k=2"),
        (lambda: ld.semirandom(5, 2, 0.5, weights=[1, 2]), "between 1 and"),
        (lambda: ld.noiseless_shortcut(gaussian(4), 5, 2.0), "is an integer"),
        (lambda: ld.largest_by_reduction(gaussian(4), lambda T: []), "returned nothing"),
        (lambda: ld.network_estimate(gaussian(7)), "at least 8"),
        (lambda: ld.network_estimate(gaussian(9), 4), "3, 5 or 7"),
        (lambda: ld.network_estimate(gaussian(9) * 1e90), "Scale it down"),
        (lambda: ld.network_estimate(np.arange(512.0).reshape(8, 8, 8)), "not symmetric"),
        (lambda: ld.network_estimate(np.ones((8,) * 4)), "order 4"),
        (lambda: ld.detect(gaussian(5), [1]), "at least 6"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(sd.InputError, match=message):
        call()
