"""The built-in exercises, in teaching order.

Each solution's docstring is the statement that students read, so it is plain ASCII.
"""

from sosdecomp.homework.exercises.builders import EXERCISES as BUILDERS
from sosdecomp.homework.exercises.junk import EXERCISES as JUNK
from sosdecomp.homework.exercises.lifting import EXERCISES as LIFTING
from sosdecomp.homework.exercises.program import EXERCISES as PROGRAM
from sosdecomp.homework.exercises.rounding import EXERCISES as ROUNDING

BUILT_IN = (*PROGRAM, *ROUNDING, *LIFTING, *JUNK, *BUILDERS)
