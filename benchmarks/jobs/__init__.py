"""The timed jobs, by group."""

from benchmarks.jobs.commands import commands, files_and_low_degree
from benchmarks.jobs.decomposition import decompositions
from benchmarks.jobs.programs import named_solvers, programs

GROUPS = {
    "Programs, default route": programs,
    "Programs, named solver": named_solvers,
    "Decomposition": decompositions,
    "Files and the low-degree paper": files_and_low_degree,
    "Commands and lectures": commands,
}
