# %% [markdown]
# # 7. The junk term: $d^{1.25}$ against $d^{1.5}$
#
# One link is still missing. The lifted program maximises a *third* moment, and rounding needs a
# large *fourth* moment at the components. For orthonormal components, Cauchy-Schwarz carried us
# from one to the other (lecture 2). For random ones the same step leaves an error term, and the
# size of that term decides how many components the algorithm can handle.
#
# We bound it twice. The easy bound allows $k \ll d^{1.25}$, and the right one $k \ll d^{1.5}$.

# %%
import matplotlib.pyplot as plt
import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

import sosdecomp as sd

rng = np.random.default_rng(0)


def random_components(d, k):
    U = rng.standard_normal((d, k))
    return U / np.linalg.norm(U, axis=0)


def cross_overlaps(U):
    """The matrix of all <u_i, u_j>, with zeros on its diagonal."""
    return U.T @ U - np.eye(U.shape[1])


# %% [markdown]
# ## Where the junk comes from
#
# Put $t_i = \langle u_i, x\rangle$, $c_p = \tilde{\mathbb{E}} \sum_i t_i^p$ and
# $G_{ij} = \langle u_i, u_j\rangle$. The objective is an inner product,
# $\sum_i t_i^3 = \langle \sum_i t_i^2 u_i, x\rangle$, and $x$ has length 1. By Cauchy-Schwarz,
#
# $$c_3^2 \le \tilde{\mathbb{E}}\,\Big\|\sum_i t_i^2 u_i\Big\|^2
# = c_4 + \underbrace{\tilde{\mathbb{E}} \sum_{i \ne j} G_{ij}\,t_i^2 t_j^2}_{\text{junk}} .$$
#
# The junk is a quadratic form in the unit vector $x \otimes x$, with matrix
#
# $$J = \sum_{i \ne j} G_{ij}\,(u_i \otimes u_j)(u_i \otimes u_j)^\top .$$
#
# So $c_4 \ge c_3^2 - \|J\|$ for *every* pseudo-expectation. We check each step on an SDP solution.

# %%
x = sd.variables(4)
T, U = sd.planted_overcomplete(4, 5, rng=rng)
E = sd.lifted_program(T, rank=5).solve(solver="scs", tol=1e-4).pseudo_expectation

t, G = [u @ x for u in U.T], cross_overlaps(U)
c3, c4 = (E(sum(t_i**power for t_i in t)) for power in (3, 4))
junk = E(sum(G[i, j] * t[i] ** 2 * t[j] ** 2 for i, j in np.ndindex(G.shape)))
pairs = np.kron(U, U)  # its columns are the u_i (x) u_j
J = pairs @ np.diag(G.ravel()) @ pairs.T

print(f"c3^2 = {c3**2:.4f} <= c4 + junk = {c4:.4f} + {junk:.4f} = {c4 + junk:.4f}")
print(f"|junk| = {abs(junk):.4f} <= |J| = {np.linalg.norm(J, 2):.4f}")
assert np.isclose(junk, np.sum(J * E.second_moment(sd.tensor_power(x, 2))))
assert c3**2 <= c4 + junk + 1e-4 and abs(junk) <= np.linalg.norm(J, 2)

# %% [markdown]
# No SDP is needed from here on: the question is the norm of one random matrix. Its side is $d^2$,
# but we never have to form it. On a $d \times d$ matrix $V$ it acts as
# $V \mapsto U\,(G \circ U^\top V U)\,U^\top$, where $\circ$ multiplies entry by entry and the
# diagonal of $G$ is zeroed. That is enough for Lanczos iteration.


# %%
def junk_norm(U, G):
    d = len(U)
    operator = LinearOperator(
        (d * d, d * d), lambda v: U @ (G * (U.T @ v.reshape(d, d) @ U)) @ U.T, dtype=float
    )
    return abs(eigsh(operator, k=1, v0=rng.standard_normal(d * d), tol=1e-3)[0][0])


assert np.isclose(junk_norm(U, G), np.linalg.norm(J, 2))

# %% [markdown]
# ## The easy bound
#
# We built $J$ as $(U \otimes U)\,\mathrm{diag}(G_{ij})\,(U \otimes U)^\top$. Multiply
# the three norms, and write $\mu$ for the largest $|G_{ij}|$ with $i \ne j$:
#
# $$\|J\| \le \mu\,\|U\|^4 \approx \frac{1}{\sqrt{d}} \cdot \frac{k^2}{d^2}
# = \frac{k^2}{d^{2.5}} .$$
#
# Here $\approx$ hides constants and logarithms. This is small when $k \ll d^{1.25}$.


# %%
def easy_bound(U):
    return np.abs(cross_overlaps(U)).max() * np.linalg.norm(U, 2) ** 4


assert np.linalg.norm(J, 2) <= easy_bound(U)

# %% [markdown]
# ## The signs cancel
#
# The easy bound never looks at the signs of the $G_{ij}$, so it holds just as well if we make them
# all positive. But they are random. Replacing $u_i$ by $\sigma_i u_i$, with $\sigma_i = \pm 1$,
# does not change the law of the components, and it turns $J$ into
#
# $$\sum_{i \ne j} \sigma_i \sigma_j\,G_{ij}\;u_i u_i^\top \otimes u_j u_j^\top .$$
#
# A sum with random signs grows like the root of its sum of squares. Decouple the two signs, and
# apply matrix concentration once over $j$ and once over $i$. Each pass costs a factor $\|U\|$,
# where the easy bound paid $\|U\|^2$:
#
# $$\mathbb{E}\,\|J\| \le 8\sqrt{\ln(2d^2)\ln(2kd)}\;\mu\,\|U\|^2 \approx \frac{k}{d^{1.5}} .$$
#
# The argument follows Ge and Ma (2015), and the homework exercise `pset2-q3` walks through it.
#
# So at a fixed $d$, we expect $\|J\|$ to grow like $k$, and to grow like $k^2$ once the signs are
# removed. The black lines have those slopes, and pass through the last points. The second rate is
# reached slowly: $\|U\|^4 \approx (1 + \sqrt{k/d})^4$ still has slope 1.7 at our largest $k$.

# %%
d, ranks = 12, np.array([25, 50, 100, 200, 400, 800])
true, unsigned, easy = np.zeros((3, len(ranks), 6))
for row, trial in np.ndindex(true.shape):
    V = random_components(d, ranks[row])
    overlaps = cross_overlaps(V)
    true[row, trial] = junk_norm(V, overlaps)
    unsigned[row, trial] = junk_norm(V, np.abs(overlaps))
    easy[row, trial] = easy_bound(V)

growth = ranks / ranks[-1]
sd.plots.curves(
    ranks,
    {r"$\|J\|$": true, "with the signs removed": unsigned, r"easy bound $\mu\|U\|^4$": easy},
    theory={"slope 1": true[-1].mean() * growth, "slope 2": unsigned[-1].mean() * growth**2},
    xlabel=f"components $k$, with $d = {d}$",
    ylabel="operator norm",
    log="xy",
)
plt.show()


def exponent(sizes, norms):
    return np.polyfit(np.log(sizes), np.log(norms).mean(axis=1), 1)[0]


signed_rate, unsigned_rate = exponent(ranks[3:], true[3:]), exponent(ranks[3:], unsigned[3:])
print(f"exponent of k: {signed_rate:.2f} with the signs, {unsigned_rate:.2f} without")
assert np.all(np.maximum(true, unsigned) <= easy)
assert 0.75 < signed_rate < 1.25 and 1.7 < unsigned_rate < 2

# %% [markdown]
# ## The two thresholds
#
# Now let $d$ grow, with $k = d^\alpha$. The easy bound should grow like $d^{2\alpha - 2.5}$, and
# the norm itself like $d^{\alpha - 1.5}$. So the first is level at $\alpha = 1.25$, where the norm
# is still falling, and the second is level at $\alpha = 1.5$.

# %%
dimensions = np.array([10, 20, 40, 80])
_, panels = plt.subplots(1, 2, figsize=(9, 4), sharey=True, layout="constrained")
for alpha, ax in zip((1.25, 1.5), panels, strict=True):
    bounds, norms = np.zeros((2, len(dimensions), 10))
    for row, trial in np.ndindex(norms.shape):
        V = random_components(dimensions[row], round(dimensions[row] ** alpha))
        bounds[row, trial] = easy_bound(V)
        norms[row, trial] = junk_norm(V, cross_overlaps(V))

    measured = {r"easy bound $\mu\|U\|^4$": bounds, r"$\|J\|$": norms}
    theory = {}
    for values, power in ((bounds, 2 * alpha - 2.5), (norms, alpha - 1.5)):
        theory[f"slope {power:g}"] = values[-1].mean() * (dimensions / dimensions[-1]) ** power
        print(f"alpha = {alpha:<4}  slope {exponent(dimensions, values):+.2f}, theory {power:+.2f}")
        assert abs(exponent(dimensions, values) - power) < 0.3

    xlabel = f"dimension $d$, with $k = d^{{{alpha}}}$"
    sd.plots.curves(dimensions, measured, theory, xlabel=xlabel, ylabel="norm", log="xy", ax=ax)
plt.show()

# %% [markdown]
# ## What this shows, and what it does not
#
# The slopes come out near their predictions; the easy bound's are a little steeper, as $\mu$ has a
# factor $\sqrt{\log k}$. But the constant is not small: $\|J\|$ is about $5k/d^{1.5}$. In both
# figures it exceeds 1, and with $c_3$ near 1 the bound $c_4 \ge c_3^2 - \|J\|$ then says nothing.
# The theorem is about large $d$. That is why rounding alone was rough in lecture 6.
#
# Also, we have bounded $\sum_i t_i^4$, while lifted rounding needs
# $\sum_i (t_i^2 - 1/d)^4$, of degree 8. Two more uses of Cauchy-Schwarz get there, and bring in a
# second junk term, $\sum_{i \ne j} G_{ij}\,t_i^3 t_j^3$. The claim `main-claim` measures them.
#
# ## Exercise
#
# With $\|J\| \approx 5k/d^{1.5}$, how large must $d$ be for $\|J\| \le 0.1$ at $k = 2d$? What is
# the side of the degree-12 moment matrix there?
#
# <details><summary>Answer</summary>
#
# We need $10/\sqrt{d} \le 0.1$, so $d = 10{,}000$. The side is about $d^6/720$, or $10^{21}$. The
# theorem shows that polynomial time is possible; it does not make the SDP a practical method.
#
# </details>
#
# To check this on fresh instances, run
# `sosdecomp claims junk-identity junk-lossy-bound junk-bound baby-claim main-claim`.
