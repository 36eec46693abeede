"""Each command at ten times its usual size."""

import time
import tracemalloc

import sosdecomp as sd
from benchmarks.harness import Measured, alone
from benchmarks.jobs.inputs import noisy, scratch, solution_file, submission, tensor_file
from sosdecomp.cli.main import main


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
