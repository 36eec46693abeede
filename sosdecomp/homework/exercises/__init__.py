"""The built-in exercises, in teaching order.

Each solution's docstring is the statement that students read, so it is plain ASCII.
"""

from sosdecomp.homework.exercises import builders, junk, lifting, program, rounding

BUILT_IN = tuple(
    exercise
    for topic in (program, rounding, lifting, junk, builders)
    for exercise in topic.EXERCISES
)
