"""The timed jobs, by group."""

import math
import tempfile
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np

import sosdecomp as sd
from benchmarks import lean, peers
from benchmarks.harness import Job, Measured, command
from sosdecomp.cli.main import main

ROOT = Path(__file__).parent.parent
SCRATCH = tempfile.TemporaryDirectory()


def scratch(name=""):
    return Path(tempfile.mkdtemp(dir=SCRATCH.name)) / name


def _checked(program, **options):
    solution = program.solve(**options)
    return solution.value if solution.status == "optimal" and solution.verify() else math.nan


def _same_value(instance, value, ours):
    # A peer at a lower degree may be loose, and an unchecked solver may overshoot.
    return abs(value - ours) <= 2e-4 * abs(ours)


def orthogonal(label, make, target, *degrees, ours="auto", stated=6, **others):
    def baseline(degree):
        return lambda T: lean.solve(T, degree, 1 / len(T))

    return Job(
        f"Orthogonal, {label}",
        make,
        lambda T: _checked(sd.orthogonal_program(T, degree=stated), solver=ours),
        {**{f"lean degree {n}": baseline(n) for n in degrees}, **others},
        _same_value,
        target,
        lambda seed: sd.planted_orthogonal(3, noise=0.5 if "noise 0.5" in label else 4, rng=1)[0],
    )


def noisy(d, noise):
    return lambda seed: sd.planted_orthogonal(d, noise=noise, rng=seed)[0]


def lifted(d, k, degree, target, *, slack=None, ours="auto", stated=12, tol=1e-5):
    def program(T):
        return sd.lifted_program(T, k, stated, slack and slack / k)

    return Job(
        f"Lifted ({d}, {k}), degree {stated}"
        + (f", cap {slack}/k" if slack else "")
        + (", SCS" if ours == "scs" else ""),
        lambda seed: sd.planted_overcomplete(d, k, rng=seed)[0],
        lambda T: _checked(program(T), solver=ours, tol=tol),
        {
            f"lean degree {degree}": lambda T: lean.solve(
                T, degree, program(T).constraints[0].bound, True
            )
        },
        _same_value,
        target,
        lambda seed: sd.planted_overcomplete(3, 4)[0],
    )


def spectral(d, order):
    def ours(T):
        interval = sd.spectral_norm(T)
        return (
            interval.upper if interval.upper - interval.lower <= 1e-5 * interval.upper else math.nan
        )

    signs = (1,) if order % 2 else (1, -1)
    return Job(
        f"Spectral norm, order {order}, d = {d}",
        lambda seed: sd.symmetric_noise(d, rng=seed, order=order),
        ours,
        {"lean degree 4": lambda T: max(lean.solve(sign * T, 4) for sign in signs)},
        _same_value,
        warm_up=lambda seed: sd.symmetric_noise(5, order=order),
    )


def programs():
    def on_clarabel(T):
        return lean.solve(T, 6, 1 / len(T), solver="CLARABEL")

    def digits(seed):
        return np.load(ROOT / "tests/data/digits12.npy")

    general = {
        "lean on Clarabel": on_clarabel,
        "SumOfSquares.py": peers.sum_of_squares,
        "ncpol2sdpa": peers.ncpol2sdpa,
    }
    return [
        orthogonal("d = 5, noise 0.5", noisy(5, 0.5), 2, 6, **general),
        orthogonal("d = 12, noise 0.5", noisy(12, 0.5), 1000, 6),
        orthogonal("d = 12, noise 1.5", noisy(12, 1.5), 20, 6),
        orthogonal("digits, d = 12", digits, 20, 6),
        orthogonal("digits, d = 12, against degree 4", digits, 2, 4),
        orthogonal("d = 20, noise 1.5", noisy(20, 1.5), 2, 4),
        orthogonal("d = 30, noise 1.5", noisy(30, 1.5), 2, 4),
        orthogonal("d = 40, noise 0.9", noisy(40, 0.9), 20, 4),
        lifted(6, 8, 12, 50, tol=1e-6),
        lifted(10, 15, 6, 2),
        lifted(14, 18, 6, 2),
        lifted(10, 15, 6, 2, slack=1.3),
        *(spectral(d, order) for order in (3, 4) for d in (15, 25)),
    ]


def named_solvers():
    def on_clarabel(T):
        return lean.solve(T, 6, 1 / len(T), solver="CLARABEL")

    jobs = [
        *(
            orthogonal(f"d = {d}, noise 0.3, SCS", noisy(d, 0.3), 1, 6, ours="scs")
            for d in (5, 8, 11)
        ),
        orthogonal("d = 20, noise 1.5, degree 4, SCS", noisy(20, 1.5), 1, 4, ours="scs", stated=4),
        lifted(5, 7, 12, 1, ours="scs", tol=1e-6),
        lifted(9, 13, 6, 1, ours="scs", stated=6, tol=1e-6),
        orthogonal(
            "d = 5, noise 0.3, Clarabel",
            noisy(5, 0.3),
            1,
            ours="clarabel",
            **{"lean on Clarabel": on_clarabel},
        ),
    ]
    # The steps that SCS needs vary widely between instances, so take all five.
    return [replace(job, enough=20) for job in jobs]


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


def tensor_file(T):
    np.save(path := scratch("T.npy"), T)
    return path


def csv_file(d, seed):
    values = np.random.default_rng(seed).standard_normal(d**3)
    table = np.column_stack([np.indices((d,) * 3).reshape(3, -1).T + 1, values])
    np.savetxt(path := scratch("T.csv"), table, fmt="%d,%d,%d,%.17g")
    return path


def submission(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for exercise in sd.homework.select():
        (folder / exercise.filename).write_text(sd.homework.solution(exercise), encoding="utf-8")
    return folder


def solution_file(d, seed):
    sd.orthogonal_program(noisy(d, 0.5)(seed)).solve().save(path := scratch("solution.npz"))
    return path


def alone(name, run, make=lambda seed: seed, instances=3, warm_up=None):
    return Job(name, make, run, instances=instances, warm_up=warm_up)


def files_and_low_degree():
    def corr2(n, r, degree, entries="all"):
        return lambda seed: sd.lowdegree.corr2(n, [1, (0.5, r - 1)], degree, entries=entries)

    def estimate(seed):
        return sd.lowdegree.network_estimate(sd.symmetric_noise(100, rng=seed), 5)

    return [
        Job(
            "A CSV of a million rows",
            lambda seed: csv_file(100, seed),
            lambda path: sd.load_tensor(path).size,
            {"numpy.loadtxt": lambda path: len(np.loadtxt(path, delimiter=","))},
            lambda path, size, ours: size == 10**6,
            1 / 2,
            lambda seed: csv_file(3, seed),
            instances=3,
        ),
        Job(
            "Corr² at n = 10⁶, r = 10⁹, D = 5",
            lambda seed: seed,
            corr2(10**6, 10**9, 5),
            {"n = 100, r = 1000": corr2(100, 1000, 5)},
            target=1 / 3,
        ),
        alone("Corr², all entries, D = 6", corr2(10**6, 10**9, 6)),
        alone("Corr², top entries, D = 7", corr2(10**6, 10**8, 7, "top")),
        alone("Network estimator, D = 5, n = 100", estimate),
    ]


def commands():
    def cli(*words, make=lambda seed: seed, label=None, instances=3):
        def run(given):
            return command("-m", "sosdecomp", *(given if word is ... else word for word in words))

        name = label or " ".join(str(word) for word in words if word not in (..., "--seed"))
        return alone(f"`sosdecomp {name}`", run, make, instances)

    def against_scipy(name, *words):
        peer = {"importing scipy.linalg": lambda seed: command("-c", "import scipy.linalg")}
        return Job(name, lambda seed: seed, lambda seed: command(*words), peer, target=1 / 1.5)

    def file(d):
        return lambda seed: tensor_file(noisy(d, 0.5)(seed))

    return [
        against_scipy("`import sosdecomp`", "-c", "import sosdecomp"),
        against_scipy("`sosdecomp --help`", "-m", "sosdecomp", "--help"),
        cli("demo", "--seed", ...),
        cli("demo", "--lifted", "--seed", ...),
        *(cli("decompose", ..., make=file(d), label=f"decompose (d = {d})") for d in (10, 100)),
        cli("norm", ..., make=file(15), label="norm (d = 15)"),
        cli("norm", ..., "--kind", "nuclear", make=file(6), label="norm --kind nuclear (d = 6)"),
        cli("verify", ..., make=lambda seed: solution_file(100, seed), label="verify (d = 100)"),
        cli("claims", "lecture", "--seed", ...),
        cli("claims", "paper", "--seed", ...),
        cli("homework", "check", ..., make=lambda seed: submission(scratch())),
        cli("lectures", ..., make=lambda seed: scratch()),
        cli("lowdegree"),
        cli("lowdegree", "--plot", ..., make=lambda seed: scratch("panels.png")),
    ] + [
        alone(f"Lecture `{path.stem}`", lambda seed, path=path: command(path), instances=1)
        for path in sorted(ROOT.glob("lectures/0*.py"))
    ]


def growth():
    """Return {what grows: {size: job}}. Commands run in the process, so start-up hides nothing."""

    def run(words):
        """Time one run and trace the allocations of another, as tracing slows it."""
        start = time.perf_counter()
        assert main(words()) == 0
        seconds = time.perf_counter() - start
        tracemalloc.start()
        main(words())
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return Measured(seconds, peak)

    def with_new_outputs(words):
        return lambda: [
            str(scratch(word) if str(word).startswith("out.") else word) for word in words
        ]

    def series(sizes, words):
        def job(size):
            return alone(
                str(size),
                run,
                lambda seed: with_new_outputs(words(size, seed)),
                1,
                lambda seed: with_new_outputs(words(min(sizes) // 2 + 1, 0)),
            )

        return {size: job(size) for size in sizes}

    def whole_class(students):
        folder = scratch()
        for student in range(students):
            submission(folder / f"student-{student}")
        return folder

    def random_file(d, k, seed):
        return tensor_file(sd.planted_overcomplete(d, k, rng=seed)[0])

    return {
        "decompose, orthogonal, in d (d⁴ time, d³ memory)": series(
            (30, 100, 300), lambda d, seed: ["decompose", tensor_file(noisy(d, 0.5)(seed))]
        ),
        "decompose, random, k = 2d, in d (d⁴, d³)": series(
            (10, 32, 100),
            lambda d, seed: ["decompose", random_file(d, 2 * d, seed), "--rank", 2 * d],
        ),
        "verify, in d (d⁴, d³)": series(
            (30, 100, 300), lambda d, seed: ["verify", solution_file(d, seed)]
        ),
        "norm, random order 3, in d (d⁶, d⁴)": series(
            (5, 16, 50), lambda d, seed: ["norm", tensor_file(sd.symmetric_noise(d, rng=seed))]
        ),
        "claims planted-success-rate, in d (d³, d²)": series(
            (6, 20, 60), lambda d, seed: ["claims", "planted-success-rate", "--size", max(d, 3)]
        ),
        "lowdegree, in n (constant)": series(
            (10**5, 10**6), lambda n, seed: ["lowdegree", "-n", n, "-D", 5]
        ),
        "homework grade, in students (linear)": series(
            (1, 10),
            lambda n, seed: ["homework", "grade", whole_class(n), "-o", "out.csv"],
        ),
        "sweep, in trials (linear)": series(
            (2, 20),
            lambda n, seed: [
                "sweep",
                "noise",
                "-d",
                8,
                "--noise",
                0.5,
                1,
                "--trials",
                n,
                "--workers",
                1,
                "-o",
                "out.jsonl",
            ],
        ),
    }


GROUPS = {
    "Programs, default route": programs,
    "Programs, named solver": named_solvers,
    "Decomposition": decompositions,
    "Files and the low-degree paper": files_and_low_degree,
    "Commands and lectures": commands,
}
