"""The SoS, spectral and nuclear norms of a symmetric tensor, with the evidence for each bound."""

from sosdecomp.norms.interval import NormInterval
from sosdecomp.norms.nuclear import NuclearInterval, nuclear_norm
from sosdecomp.norms.sos import SosInterval, sos_interval, sos_norm
from sosdecomp.norms.spectral import SpectralInterval, spectral_norm

__all__ = [
    "NormInterval",
    "NuclearInterval",
    "SosInterval",
    "SpectralInterval",
    "nuclear_norm",
    "sos_interval",
    "sos_norm",
    "spectral_norm",
]
