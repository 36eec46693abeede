"""Draw claims.png beside this file: python docs/images/draw.py"""

from pathlib import Path

from matplotlib.figure import Figure

import sosdecomp as sd

PANELS = {
    "signal-error": "The rounding signal is nearly rank one",
    "bad-direction": "Why the lift removes the trace",
    "junk-bound": "The junk term beats its lossy bound",
}

figure = Figure(figsize=(13, 3.9), layout="constrained")
for ax, result in zip(figure.subplots(1, 3), sd.claims.check_all(PANELS), strict=True):
    assert result.passed, result
    result.figure(ax)
    ax.set_title(PANELS[result.id])
figure.savefig(Path(__file__).with_name("claims.png"), dpi=130)
