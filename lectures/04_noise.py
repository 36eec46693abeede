# %% [markdown]
# # 4. Noise: what the SDP buys
#
# Without noise, an orthogonal tensor needs no SDP: one eigendecomposition finds its components.
# The SoS algorithm of lectures 2 and 3 earns its cost when there is noise, because it measures the
# noise $N$ in a smaller norm. This lecture compares the norms, and then runs three algorithms on
# the same tensors.

# %%
import matplotlib.pyplot as plt
import numpy as np

import sosdecomp as sd

rng = np.random.default_rng(0)

# %% [markdown]
# ## Three ways to measure noise
#
# $$\underbrace{\max_{\|x\| = 1} N(x)}_{\text{spectral norm}} \;\le\;
# \underbrace{\max_{\tilde{\mathbb{E}}} \tilde{\mathbb{E}}\,N(x)}_{\text{SoS norm}} \;\le\;
# \underbrace{\|N \text{ as a } d \times d^2 \text{ matrix}\|}_{\text{flattening norm}} .$$
#
# The spectral norm says how much $N$ really changes the function $T(x)$, but it is NP-hard to
# compute. The first inequality holds because a point is a pseudo-expectation. The second is
# Cauchy-Schwarz on $N(x) = x^\top A\,(x \otimes x)$, where $A$ is the flattening.
#
# The gap can be as large as we like. For a unit vector $v$, take the **tilt**
#
# $$N(x) = \eta\,\langle v, x\rangle\,\|x\|^2 .$$
#
# On the sphere it is the linear function $\eta\langle v, x\rangle$. Its SoS norm is $\eta$, since
# there $1 - \langle v, x\rangle = \|v - x\|^2/2$ is a sum of squares. A flattening does not know
# that $\|x\|^2 = 1$. It sees the slice $\eta\,(I + 2vv^\top)/3$ as one long row, and its norm is
# $\eta\sqrt{d + 8}/3$.


# %%
def tilt(d, eta):
    v = rng.standard_normal(d)
    return eta * sd.symmetrize(np.multiply.outer(v / np.linalg.norm(v), np.eye(d)))


sides = np.array([2, 4, 8, 16, 32, 64])
tilts = [tilt(d, eta=1) for d in sides]
flat = [sd.flattening_norm(N) for N in tilts]
sos = [sd.sos_norm(N, degree=6) for N in tilts]

sd.plots.curves(
    sides,
    {"flattening norm": flat, "SoS norm": sos},
    theory={r"$\sqrt{d + 8}\,/\,3$": np.sqrt(sides + 8) / 3, "1": np.ones(len(sides))},
    xlabel="dimension $d$",
    ylabel=r"norm of the tilt, divided by $\eta$",
    log="x",
)
plt.show()
assert np.allclose(flat, np.sqrt(sides + 8) / 3) and np.allclose(sos, 1, atol=1e-4)

# %% [markdown]
# ## Three algorithms
#
# **Plain Jennrich** contracts $T$ with a Gaussian vector $g$. Without noise the result is
# $\sum_i \langle g, u_i\rangle\,u_i u_i^\top$, whose eigenvectors are the $u_i$. To be fair to it,
# we draw 20 times and keep the basis on which $T$ is largest.
#
# **The power method** climbs $T(x)$ by $x \leftarrow T(\cdot, x, x)$ from 20 starts, subtracts the
# highest peak that it finds, and repeats.
#
# **SoS** solves the degree-6 program, by the fast route of lecture 2, and rounds. None of the
# three is refined afterwards.


# %%
def gradients(T, V):
    """Return the columns T(., v, v)."""
    return (T @ V * V).sum(axis=1)


def heights(T, V):
    """Return the numbers T(v)."""
    return (gradients(T, V) * V).sum(axis=0)


def plain_jennrich(T):
    bases = [np.linalg.eigh(T @ g).eigenvectors for g in rng.standard_normal((20, len(T)))]
    return max(bases, key=lambda V: np.abs(heights(T, V)).sum())


def power_method(T):
    peaks = []
    for _ in range(len(T)):
        V = rng.standard_normal((len(T), 20))
        for _ in range(30):
            V = gradients(T, V)
            V /= np.linalg.norm(V, axis=0)
        best = V[:, [heights(T, V).argmax()]]
        T = T - sd.from_components(best, weights=heights(T, best))
        peaks.append(best)
    return np.hstack(peaks)


def sum_of_squares(T):
    solution = sd.orthogonal_program(T, rank=len(T)).solve(tol=1e-4)
    assert solution.status == "optimal"
    return sd.jennrich(solution.pseudo_expectation, tensor=T)


METHODS = {"SoS": sum_of_squares, "power method": power_method, "plain Jennrich": plain_jennrich}


def compare(noises, x, xlabel):
    """Plant components under each trial's noise, plot the scores, and return their means."""
    scores = {name: np.zeros((len(x), len(noises[0]))) for name in METHODS}
    for row, trials in enumerate(noises):
        for column, N in enumerate(trials):
            clean, U = sd.planted_orthogonal(len(N), rng=rng)
            for name, method in METHODS.items():
                scores[name][row, column] = sd.match(U, method(clean + N)).mean()
    sd.plots.curves(x, scores, xlabel=xlabel, ylabel=r"mean $\cos^2$ to the components")
    plt.show()
    means = [table.mean(axis=1) for table in scores.values()]
    for name, values in zip(METHODS, means, strict=True):
        print(f"{name:<15}", *(f"{value:.3f}" for value in values))
    return means


# %% [markdown]
# ## A tilt of fixed size
#
# Keep $\eta = 1/2$ and let $d$ grow. The tilt adds
# $\eta\,(\langle v, g\rangle I + vg^\top + gv^\top)/3$ to plain Jennrich's matrix. That has norm
# about $\eta\sqrt{d}/3$, while the eigenvalues it must separate lie about $1/d$ apart. So plain
# Jennrich should get worse with $d$. The SoS guarantee depends on $\eta$ alone.

# %%
dimensions = [4, 8, 16, 24, 32]
noises = [[tilt(d, eta=0.5) for _ in range(3)] for d in dimensions]
by_sos, by_power, by_jennrich = compare(noises, dimensions, r"dimension $d$, with a tilt of 1/2")
assert by_sos.min() > 0.95 and by_jennrich[-1] < min(by_jennrich[0], by_sos[-1]) - 0.05

# %% [markdown]
# The power method does well here too. It looks only at $T$ on the sphere, where the tilt is small.
#
# ## Gaussian noise
#
# Now fix $d = 12$ and turn up symmetric Gaussian noise. The power method commits to one peak at a
# time and subtracts it with its error, so the last components inherit every earlier mistake. The
# cap makes SoS place all $d$ at once. We expect SoS to fail last.

# %%
d = 12
levels = [0, 0.3, 0.6, 0.9, 1.2, 1.5]
noises = [[sd.symmetric_noise(d, level, rng=rng) for _ in range(5)] for level in levels]
by_sos, by_power, by_jennrich = compare(noises, levels, "flattening norm of the Gaussian noise")
assert min(by_sos[0], by_power[0], by_jennrich[0]) > 0.999
assert by_sos[-2] > by_power[-2] > by_jennrich[-2]

# %% [markdown]
# ## A rival
#
# Noise need not be shapeless. Let it be a second orthogonal tensor, of weight below 1. Where a
# rival component happens to lie near a true one, the two merge into a peak that is higher than
# either and belongs to neither, and a greedy method takes it. The program asks a different
# question: which *whole basis* scores best?

# %%
weights = [0, 0.3, 0.5, 0.7, 0.8, 0.9]
noises = [[w * sd.planted_orthogonal(d, rng=rng)[0] for _ in range(5)] for w in weights]
by_sos, by_power, by_jennrich = compare(noises, weights, "weight of the rival tensor")
assert by_sos[-2] > 0.9 and by_sos[-2] > by_power[-2] > by_jennrich[-2]

# %% [markdown]
# The bands are one standard error over a few trials. They show what happens on typical tensors, at
# noise far above what the theorem covers. The theorem adds what no experiment can: SoS withstands
# *every* noise of small enough SoS norm, even one chosen by an opponent who knows the $u_i$.
#
# ## Exercise
#
# Under the program's cap, how large can $\tilde{\mathbb{E}}\,\langle v, x\rangle$ be? So by
# how much can a tilt change the program's optimum?
#
# <details><summary>Answer</summary>
#
# By Cauchy-Schwarz its square is at most $\tilde{\mathbb{E}}\,\langle v, x\rangle^2 \le 1/d$. So
# the tilt moves the objective by at most $\eta/\sqrt{d}$. Even the SoS norm overstates the harm,
# because it maximises over pseudo-expectations with no cap.
#
# </details>
#
# To check the chain of norms on fresh instances, run `sosdecomp claims sos-norm-sandwich`.
