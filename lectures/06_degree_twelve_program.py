# %% [markdown]
# # 6. The degree-12 program, from start to finish
#
# Lecture 5 showed that the lift $L(x)$ makes room for $k > d$ components. We are given only
# $T = \sum_i u_i^{\otimes 3}$, and not the tensor of the lifted vectors. But a pseudo-expectation
# has moments of higher degree than its objective, so the SDP can supply what the data lack.
#
# The algorithm has three steps: solve, round in the lifted space, and un-lift. We run them on four
# vectors in $\mathbb{R}^3$, the corners of a regular tetrahedron, where we can draw the sphere.

# %%
import matplotlib.pyplot as plt
import numpy as np

import sosdecomp as sd

rng = np.random.default_rng(0)
d, k = 3, 4
x = sd.variables(d)
rotation = np.linalg.qr(rng.standard_normal((d, d))).Q
U = rotation @ sd.regular_simplex(d)
T = sd.from_components(U)

# %% [markdown]
# ## Step 1: solve
#
# The objective is that of lecture 2. The caps move from $x$ to $L(x)$:
#
# $$\text{maximise } \tilde{\mathbb{E}}\,T(x) \quad \text{subject to} \quad
# \big\|\tilde{\mathbb{E}}\,L(x)^{\otimes t}(L(x)^{\otimes t})^\top\big\| \le \frac{\kappa}{k}
# \quad \text{for } t = 1, 2, 3.$$
#
# The rounding lemma needs degree 6 in $L(x)$, which is quadratic: hence degree 12 in $x$.
#
# The planted law is feasible exactly when the slack $\kappa$ is at least its $\Lambda$. By default
# the library takes 1.25 times the predicted edge. For a simplex we know $\Lambda = 1 - 1/d^2$, so
# we pass that. The planted law scores $1 - 1/d^2$ as well, and the SDP should match it.

# %%
program = sd.lifted_program(T, rank=k, cap=(1 - 1 / d**2) / k)
solution = program.solve(solver="scs")
E = solution.pseudo_expectation
print(program, solution, sep="\n\n")
assert solution.status == "optimal" and solution.verify() and E.degree == 12
assert abs(solution.value - (1 - 1 / d**2)) < 1e-5

# %% [markdown]
# ## Step 2: round
#
# This is the rounding of lecture 3 with $L(x)$ in place of $x$. For Gaussian $g$, take the top
# eigenvector $v$ of
#
# $$M_g = \tilde{\mathbb{E}}\,\langle g, L(x) \otimes L(x)\rangle\, L(x)L(x)^\top .$$
#
# It should be near some $\pm L(u_i)$, up to length. A draw whose $M_g$ has no positive eigenvalue
# carries no signal, and we drop it.

# %%
g = rng.standard_normal((400, d * d, d * d))
eigenvalues, eigenvectors = np.linalg.eigh(sd.gaussian_contraction(E, g, lifted=True))
tops = eigenvectors[eigenvalues[:, -1] > 1e-4, :, -1]

before = ((tops @ sd.lift(U)) ** 2).max(axis=1) / (1 - 1 / d)
print(f"{len(tops)} draws; median cos^2 to the nearest L(u_i) is {np.median(before):.3f}")
assert np.median(before) > 0.8

# %% [markdown]
# ## Step 3: un-lift
#
# As a $d \times d$ matrix, $L(u) = uu^\top - I/d$ has the eigenvalue $1 - 1/d$ at $u$, and $-1/d$
# everywhere else. So reshape $v$ to a matrix, and take the eigenvector whose eigenvalue is largest
# *in absolute value*, since $v$ has no sign of its own. This needs $d \ge 3$. The lift also forgets
# the sign of $u$, and $T$ restores it: choose $T(u) \ge 0$.
#
# Un-lifting discards every part of $v$ that does not turn that eigenvector, so overlaps should
# improve.

# %%
draws = np.column_stack([sd.unlift(v, tensor=T) for v in tops])
after = ((draws.T @ U) ** 2).max(axis=1)
print(f"median cos^2 to the nearest u_i is {np.median(after):.3f}")

sd.plots.sphere_map(sd.contract(T, x), {"single draws": draws, "components": U}, label="$T(x)$")
plt.show()
assert np.median(after) > np.median(before)

# %% [markdown]
# The draws gather round the four peaks of $T$. They scatter because the lifted components are not
# quite orthogonal. `sd.jennrich` runs steps 2 and 3 and averages each cluster.

# %%
found = sd.jennrich(E, lifted=True, tensor=T)
print(f"{found.shape[1]} vectors in dimension {d}, with cos^2 {sd.match(U, found).round(4)}")
assert found.shape == (d, k) and sd.match(U, found).min() > 0.99

# %% [markdown]
# ## Random components are harder
#
# The simplex is kind: its components are exactly the peaks of $T$, all of one height. Random
# vectors in a few dimensions overlap heavily. Neighbours merge into one higher peak, and the SDP,
# which maximises faithfully, prefers that peak to the truth. The theorem needs $d$ large enough
# for this effect to vanish (lecture 7), and a degree-12 SDP needs $d$ small.
#
# So on a small random instance we expect the optimum to beat the planted law, and rounding to be
# rough. The fast route of lecture 2 works here too. It takes us to $d = 8$, where the stated moment
# matrix has side 2,508.

# %%
T_random, U_random = sd.planted_overcomplete(8, 12)
fast = sd.lifted_program(T_random, rank=12).solve(tol=1e-5)
planted_value = np.sum((U_random.T @ U_random) ** 3) / 12
rough = sd.jennrich(fast.pseudo_expectation, lifted=True, tensor=T_random)

print(fast)
print(f"\nthe planted law scores {planted_value:.3f}")
print(f"{np.sum(sd.match(U_random, rough) > 0.99)} of 12 components at cos^2 > 0.99")
assert fast.status == "optimal" and fast.pseudo_expectation.degree == 12
assert fast.value > planted_value and sd.match(U_random, rough).min() < 0.99

# %% [markdown]
# `sd.decompose(method="lifted")` tightens the cap to $1.3/k$, which spreads the mass over more
# peaks. It then uses the rounded vectors as the start of a least-squares fit to $T$. The figure
# keeps the two stages apart: at this size, exact recovery is the work of least squares, which
# often succeeds from a random start too. On some instances it stalls, and the residual shows it.

# %%
result = sd.decompose(T_random, rank=12, method="lifted")
print(result)

stages = {
    "rounded": sd.match(U_random, result.rounded),
    "then refined": sd.match(U_random, result.components),
}
sd.plots.best_overlaps(stages)
plt.show()
assert stages["rounded"].min() < 0.99 < stages["then refined"].min()

# %% [markdown]
# For real work on overcomplete tensors, call `sd.decompose(T)` and let it choose. It then uses a
# different relaxation, that of the nuclear norm, which reaches far larger sizes.
# `sosdecomp demo --lifted` shows it.
#
# ## Exercise
#
# For the tetrahedron, find the least cap at which `sd.lifted_program(T, 4, cap=...)` is feasible.
# Which law attains it?
#
# <details><summary>Answer</summary>
#
# The matrix $\tilde{\mathbb{E}}\,L(x)L(x)^\top$ has trace $s = 2/3$ and acts on a space of
# dimension $D = 5$, so the cap must be at least $2/15$. The uniform law on the sphere attains
# that. The planted law needs $2/9$, because its four lifted vectors span only three dimensions.
#
# </details>
#
# To check this on fresh instances, run
# `sosdecomp claims lifted-feasibility unlift lifted-recovery`.
