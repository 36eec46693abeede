# %% [markdown]
# # 3. The rounding lemma, step by step
#
# Lecture 2 ended with a pseudo-expectation that puts nearly its full share of mass on each
# component. This lecture proves that rounding then finds the component, and measures each step of
# the proof on a real SDP solution.
#
# **Lemma.** Let $\tilde{\mathbb{E}}$ have degree 6 and $\|\tilde{\mathbb{E}}\,xx^\top\| \le \tau$.
# Let $a$ be a unit vector whose deficit
# $\varepsilon = 1 - \tilde{\mathbb{E}}\,\langle a, x\rangle^4 / \tau$ has
# $\sqrt{\varepsilon} < 0.099$. For Gaussian $g$, let $v$ be the top eigenvector of
#
# $$M_g = \tilde{\mathbb{E}}\,\langle g, x \otimes x\rangle\, xx^\top .$$
#
# Then $\langle v, a\rangle^2 \ge 0.99$ with probability at least $1/\mathrm{poly}(d)$, where the
# polynomial depends on $\varepsilon$.
#
# The plan is to split $M_g$ into a signal near $aa^\top$ and a noise of bounded norm, and to wait
# for a draw in which the signal is loud. We keep $g$ as a $d \times d$ matrix.

# %%
import matplotlib.pyplot as plt
import numpy as np

import sosdecomp as sd

rng = np.random.default_rng(0)
d, tau = 6, 1 / 6
x = sd.variables(d)
T, U = sd.planted_orthogonal(d, noise=0.1, rng=rng)
E = sd.orthogonal_program(T).solve(solver="scs").pseudo_expectation


def deficit(a):
    return 1 - E((a @ x) ** 4) / tau


a = U[:, 0]  # the analysis knows a; the algorithm does not
print(f"deficit {deficit(a):.5f}, with root {np.sqrt(deficit(a)):.4f}")
assert np.sqrt(deficit(a)) < 0.099

# %% [markdown]
# ## Step 1: split the draw
#
# The vector $a \otimes a$ has length 1. Write $g = \gamma\,(a \otimes a) + g^\perp$, where
# $\gamma = \langle g, a \otimes a\rangle$. Orthogonal parts of a Gaussian are independent, so
# $\gamma$ is standard normal and tells us nothing about $g^\perp$. As $M_g$ is linear in $g$,
#
# $$M_g = \gamma \underbrace{M_{a \otimes a}}_{\text{signal}}
# + \underbrace{M_{g^\perp}}_{\text{noise}} .$$

# %%
g = rng.standard_normal((4000, d, d))
gamma = g @ a @ a
g_perp = g - gamma[:, None, None] * np.outer(a, a)

M = sd.gaussian_contraction(E, g)
signal = sd.gaussian_contraction(E, np.outer(a, a))
noise = sd.gaussian_contraction(E, g_perp)
assert np.allclose(M, gamma[:, None, None] * signal + noise)

# %% [markdown]
# ## Step 2: the signal is close to $\tau aa^\top$
#
# The matrix $M_{a \otimes a} = \tilde{\mathbb{E}}\,\langle a, x\rangle^2 xx^\top$ is positive
# semidefinite. Its entry along $a$ is $(1 - \varepsilon)\tau$, by the definition of the deficit.
# Its trace is $\tilde{\mathbb{E}}\,\langle a, x\rangle^2 \le \tau$, by the cap. That leaves at most
# $\varepsilon\tau$ on the diagonal for all other directions together.
#
# The entries that join $a$ to another direction can be larger: up to the geometric mean of the two
# diagonal entries, about $\sqrt{\varepsilon}\,\tau$. In all,
#
# $$\|M_{a \otimes a} - \tau aa^\top\| \le \tau\sqrt{\varepsilon}.$$
#
# This holds for every unit $a$, so we try the components and also vectors tilted away from them.


# %%
def signal_error(a):
    difference = sd.gaussian_contraction(E, np.outer(a, a)) - tau * np.outer(a, a)
    return np.linalg.norm(difference, 2) / tau


tilted = a[:, None] + rng.standard_normal((d, 60)) * np.geomspace(0.01, 1, 60)
tilted /= np.linalg.norm(tilted, axis=0)
cases = {
    name: ([deficit(v) for v in vectors.T], [signal_error(v) for v in vectors.T])
    for name, vectors in {"tilted vectors": tilted, "the components": U}.items()
}
sd.plots.signal_error(cases)
plt.show()
assert all(np.all(errors <= np.sqrt(deficits)) for deficits, errors in cases.values())
assert signal_error(a) > 10 * deficit(a)  # the square root cannot be dropped

# %% [markdown]
# ## Step 3: the noise is at most about $\tau\sqrt{\log d}$
#
# For a Gaussian $h$, the matrix $M_h = \sum_{ij} h_{ij} A_{ij}$ is a Gaussian series with
# coefficients $A_{ij} = \tilde{\mathbb{E}}\,x_i x_j\,xx^\top$. The norm of such a series is
# governed by $\sigma^2 = \|\sum_{ij} A_{ij}^2\|$.
#
# The fourth moment is a symmetric tensor, so $\sum_{ij} A_{ij}^2 = BB^\top$ for
# $B = \tilde{\mathbb{E}}\,x\,(x^{\otimes 3})^\top$. For unit $y$ and $z$, Cauchy-Schwarz gives
#
# $$(y^\top B z)^2 \le \tilde{\mathbb{E}}\,\langle y, x\rangle^2 \cdot
# \tilde{\mathbb{E}}\,\langle z, x^{\otimes 3}\rangle^2 \le \tau \cdot \tau ,$$
#
# by the first and third caps. So $\sigma \le \tau$. This line is why the program has degree 6.

# %%
A = E.moment_tensor(4).reshape(d * d, d, d)
B = E.moment_tensor(4).reshape(d, d**3)
print(f"sigma / tau = {np.linalg.norm(B, 2) / tau:.6f}")
assert np.allclose((A @ A).sum(axis=0), B @ B.T) and np.linalg.norm(B, 2) <= tau * (1 + 1e-5)

# %% [markdown]
# Tropp's bound for matrix Gaussian series now says that $\|M_h\|$ has mean at most
# $\tau\sqrt{2\ln 2d}$, and exceeds $\tau\sqrt{2\ln(2d/q)}$ with probability at most $q$. The same
# holds for $g^\perp$, since removing one direction from $h$ only lowers the variance.

# %%
q = 0.1
mean_bound, tail_bound = np.sqrt(2 * np.log(2 * d)), np.sqrt(2 * np.log(2 * d / q))
noise_norms = np.linalg.norm(noise, 2, axis=(1, 2)) / tau
sd.plots.noise_norms(noise_norms, mean_bound, tail_bound)
plt.show()
assert noise_norms.mean() <= mean_bound and np.mean(noise_norms > tail_bound) <= q

# %% [markdown]
# ## Step 4: a loud signal fixes the eigenvector
#
# By steps 2 and 3, with probability $1 - q$,
#
# $$\frac{M_g}{\gamma\tau} = aa^\top + \Delta, \qquad
# \|\Delta\| \le \rho = \sqrt{\varepsilon} + \frac{\sqrt{2\ln(2d/q)}}{\gamma}.$$
#
# A perturbation of norm $\rho < 1/2$ leaves the top eigenvector with
# $\langle v, a\rangle^2 \ge (1 + \sqrt{1 - 4\rho^2})/2$, which passes 0.99 at $\rho = 0.099$. So it
# is enough that $\gamma$ reach
#
# $$\Gamma = \frac{\sqrt{2\ln(2d/q)}}{0.099 - \sqrt{\varepsilon}} .$$
#
# A standard normal does so with probability about $e^{-\Gamma^2/2}$, which is a power of $1/d$.
# That proves the lemma. We could never wait for such a draw, but we need not: $\gamma$ is
# independent of the noise, so we may set it to $\Gamma$ by hand.


# %%
def top_eigenvectors(matrices):
    return np.linalg.eigh(matrices).eigenvectors[:, :, -1]


Gamma = tail_bound / (0.099 - np.sqrt(deficit(a)))
overlaps = (top_eigenvectors(Gamma * signal + noise) @ a) ** 2
print(f"Gamma = {Gamma:.1f}, reached about once in 10^{Gamma**2 / 2 / np.log(10):.0f} draws")
print(f"given gamma = Gamma, the worst of {len(g)} overlaps is {overlaps.min():.4f}")
assert np.mean(overlaps >= 0.99) >= 1 - q

# %% [markdown]
# One call repeats all four steps, for any pseudo-expectation and any vector. Its figure shows the
# error of single draws as $\gamma$ grows.

# %%
report = sd.claims.rounding_lemma(E, a)
print(report)
report.figure()
plt.show()
assert report.passed

# %% [markdown]
# ## What really happens
#
# The draws succeed long before the bound says so. The proof lets the noise point anywhere, but here
# it is nearly diagonal in the basis $u_i$. Under the planted law it is exactly so:
# $M_g = \tau \sum_i \gamma_i u_i u_i^\top$ with independent standard $\gamma_i$. The largest
# $\gamma_i$ wins, so each component should come up in a share $1/d$ of the plain draws.

# %%
rates = np.mean((top_eigenvectors(M) @ U) ** 2 >= 0.99, axis=0)
print(f"share of draws that return each component: {rates.round(3)}")
assert np.abs(rates - 1 / d).max() < 0.03

# %% [markdown]
# ## Without the cap, the lemma is false
#
# Put all mass at one point at $60^\circ$ from $a$, in dimension 16. Then
# $\tilde{\mathbb{E}}\,\langle a, x\rangle^4 = 1/16$, so the deficit against $\tau = 1/16$ is zero.
# Yet $M_g$ knows only that one point, and rounding never returns $a$. A fourth moment of $\tau$
# means "a share $\tau$ of the mass is at $a$" only if the cap rules out "all of it is nearby".

# %%
axes = np.eye(16)
spike = sd.PseudoExpectation.from_atoms(axes[:, :2] @ [[1 / 2], [np.sqrt(3) / 2]])
control = sd.claims.rounding_lemma(spike, axes[0], cap=1 / 16)
print(f"deficit {abs(control.deficit):.3f}, signal error {control.signal.measured:.2f} tau")
print(f"success rate, even with gamma = Gamma: {control.conditioned_success_rate}")
assert abs(control.deficit) < 1e-9 and not control.hypotheses_hold
assert control.conditioned_success_rate == 0

# %% [markdown]
# ## Exercise
#
# Take the planted law and $a = u_1\cos\theta + u_2\sin\theta$. Find the deficit and the signal
# error by hand, then check them with `sd.claims.rounding_lemma`. How much of the bound of step 2
# does this family use?
#
# <details><summary>Answer</summary>
#
# The deficit is $\varepsilon = \sin^2(2\theta)/2$. The signal is
# $\tau(u_1u_1^\top\cos^2\theta + u_2u_2^\top\sin^2\theta)$, which lacks only the cross terms of
# $\tau aa^\top$. So the error is $\tau\,|\sin\theta\cos\theta| = \tau\sqrt{\varepsilon/2}$, or 71%
# of the bound. The points in the first figure lie along that line.
#
# </details>
#
# To check this on fresh instances, run
# `sosdecomp claims signal-error variance-bound noise-tail rounding-lemma planted-success-rate`.
