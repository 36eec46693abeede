"""One HTML page of results, with its mathematics and figures inside it."""

import base64
import io
import itertools
import logging
import re
from collections import Counter
from collections.abc import Iterable
from importlib import metadata, resources
from pathlib import Path

import jinja2
import latex2mathml.converter
from markupsafe import Markup, escape

from sosdecomp.claims.framework import Drawing, Result
from sosdecomp.errors import InputError
from sosdecomp.storage import FilePath, make_folder, replacing

PAGE_NAME = "index.html"
_SIGNATURE = b'<meta name="generator" content="sosdecomp claims">'
_SYMBOLS = {"<=": "≤", ">=": "≥", "||": "‖", "E~": "Ẽ", "^2": "²", "^3": "³", "^4": "⁴"}
_SYMBOLS |= {"gamma": "γ", "eta": "η", "theta": "θ", "kappa": "κ", "mu": "μ", "xi": "ξ", "rho": "ρ"}
_SYMBOLS |= {
    "sigma": "σ",
    "tau": "τ",
    "phi": "φ",
    "Gamma": "Γ",
    "Delta": "Δ",
    "Lambda": "Λ",
    "Pi": "Π",
}


def write_report(results: Result | Iterable[Result], folder: FilePath) -> Path:
    """Write `index.html` in the folder, and return its path. The page loads nothing else."""
    path = prepare_folder(folder)
    measured = [results] if isinstance(results, Result) else list(results)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters.update(typeset=_typeset, symbols=_symbols, image=_image)
    template = resources.files("sosdecomp.claims").joinpath("report.html").read_text("utf-8")
    parts = itertools.groupby(measured, key=lambda r: (r.claim.source, r.claim.part))
    logging.getLogger(__name__).info("drawing the report")
    page = environment.from_string(template).render(
        parts=[(source, part, list(group)) for (source, part), group in parts],
        counts=Counter(result.status for result in measured),
        seeds=sorted({result.seed for result in measured}),
        version=metadata.version("sosdecomp"),
    )
    with replacing(path) as stream:
        stream.write(page.encode())
    return path


def prepare_folder(folder: FilePath) -> Path:
    """Make the folder and return the page's path, unless a page of someone else's is there."""
    path = make_folder(folder) / PAGE_NAME
    if path.exists() and not (path.is_file() and _SIGNATURE in path.read_bytes()):
        raise InputError(
            f"{path} exists and is not a claims report. Move it, or name another folder."
        )
    return path


def _typeset(statement: str) -> Markup:
    """Turn what stands between dollar signs into MathML, and escape the rest."""
    # MathML, unlike TeX, leaves no space around the name of a function.
    statement = re.sub(r"\\(ln|log|sin|cos)(?![a-z^_(])", r"\\,\g<0>\\,", statement)
    return Markup().join(
        Markup(latex2mathml.converter.convert(piece)) if index % 2 else escape(piece)
        for index, piece in enumerate(statement.split("$"))
    )


def _symbols(label: str) -> str:
    """Restore the symbols that a label spells out for the console."""
    tokens = r"[<>]=|\|\||E~|\^[\d.]+|[A-Za-z]+"
    return re.sub(tokens, lambda token: _SYMBOLS.get(token[0], token[0]), label)


def _image(draw: Drawing) -> str:
    """Return a figure as a data address. It bypasses pyplot, so no window or backend is touched."""
    import matplotlib
    from matplotlib.figure import Figure

    figure, svg = Figure(figsize=(6.4, 3.7), layout="constrained"), io.BytesIO()
    draw(figure.subplots())
    with matplotlib.rc_context({"svg.hashsalt": "sosdecomp"}):  # one seed, one page
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
