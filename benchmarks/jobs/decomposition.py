"""`decompose` against other packages."""

from dataclasses import replace

import sosdecomp as sd
from benchmarks import peers
from benchmarks.harness import Job


def _all_found(instance, V, ours):
    """Under noise the best possible cos² is a little below 1; there the bar is 0.9."""
    T, U = instance
    return V is not None and sd.match(U, V).min() >= (0.99 if U.shape[1] > len(T) else 0.9)


def decomposition(d, k, noise, target=2, *, without=()):
    plant = sd.planted_overcomplete if k > d else sd.planted_orthogonal
    certified = 6 < d >= k  # on smaller tensors the default is the free fit

    def ours(instance):
        found = sd.decompose(instance[0], instance[1].shape[1])
        return found.components if found.certified or not certified else None

    def on_instance(run):
        return lambda instance: run(instance[0], instance[1].shape[1])

    others = peers.decomposers(noisy=noise > 0, overcomplete=k > d)
    return Job(
        f"Random ({d}, {k})"
        if k > d
        else f"Orthogonal ({d}, {k}), noise {noise}{', certified' * certified}",
        lambda seed: plant(d, k, noise, seed),
        ours,
        {name: on_instance(run) for name, run in others.items() if name not in without},
        _all_found,
        target,
        lambda seed: plant(8, 10 if k > d else 8, noise / 5),
        instances=5 if d < 200 else 1,
    )


def against_plain_parafac(d):
    job = decomposition(d, d, 0.5, 4)
    return replace(
        job,
        name=f"Orthogonal ({d}, {d}), noise 0.5, against plain parafac",
        peers={
            "TensorLy parafac, defaults": lambda instance: peers.parafac(
                instance[0], len(instance[0])
            )
        },
        is_right=lambda instance, V, ours: V is not ours or job.is_right(instance, V, ours),
    )


def without_hints(d):
    return Job(
        f"No rank or method given, d = {d}, noise 0.5",
        lambda seed: sd.planted_orthogonal(d, noise=0.5, rng=seed),
        lambda instance: sd.decompose(instance[0]).components,
        {
            "both given": lambda instance: (
                sd.decompose(instance[0], len(instance[0]), "orthogonal").components
            )
        },
        _all_found,
        1 / 1.5,
        lambda seed: sd.planted_orthogonal(8, noise=0.1),
        instances=5 if d < 200 else 3,
        enough=20,
    )


def decompositions():
    return [
        decomposition(5, 5, 0.1),
        decomposition(14, 14, 0.5),
        decomposition(40, 40, 0.5),
        decomposition(100, 100, 0.5),
        against_plain_parafac(100),
        decomposition(100, 50, 0.3),
        decomposition(
            300, 300, 0.5, without=["TensorLy power method", "TensorLy parafac, SVD start"]
        ),
        decomposition(20, 40, 0),
        decomposition(50, 250, 0),
        without_hints(100),
        without_hints(300),
    ]
