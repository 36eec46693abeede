"""Exercises on the lecture, with a checker that explains what is wrong."""

from sosdecomp.homework.catalogue import load_exercises, select
from sosdecomp.homework.exercise import Exercise, Mistake, Planted
from sosdecomp.homework.results import Report, Result, class_table
from sosdecomp.homework.starter import hint, solution, start, statement
from sosdecomp.homework.submissions import check, check_folder, grade_class

__all__ = [
    "Exercise",
    "Mistake",
    "Planted",
    "Report",
    "Result",
    "check",
    "check_folder",
    "class_table",
    "grade_class",
    "hint",
    "load_exercises",
    "select",
    "solution",
    "start",
    "statement",
]
