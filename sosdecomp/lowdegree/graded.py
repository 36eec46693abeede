"""Column operations that make a sparse matrix R with rows of very unequal size well conditioned.

RᵀR is nearly singular only because heavy rows are shared between columns, and adding a multiple
of one column to another leaves cᵀ(RᵀR)⁻¹c unchanged. So the shared heavy entries are cancelled,
in long integers, until each column leads in a row of its own. Small entries are left in place,
which keeps the columns sparse.
"""

import heapq
import itertools
from collections import Counter
from dataclasses import dataclass

GOOD_BITS = 100  # what a column must keep above its error

_MOST_SWEEPS = 12


@dataclass(slots=True)
class Column:
    """A column of R and its entry of c, in integers that are each wrong by at most `error`."""

    entries: dict[int, int]
    target: int
    error: int

    def size(self) -> int:
        return max(map(abs, self.entries.values()), default=0)


def separate(columns: list[Column], slack: int, budget: int) -> None:
    """Reduce independent columns in place, within a budget of multiplications.

    In rows where earlier columns lead, a column keeps entries 2^slack times below its largest.
    The work may stop early, and the columns are a basis at every step.
    """
    leaders = _Leaders(budget)
    crowding = Counter(itertools.chain.from_iterable(column.entries for column in columns))
    for column in columns:
        entries = column.entries
        for sweep in itertools.count():
            size = column.size()
            if size <= column.error << GOOD_BITS or sweep > _MOST_SWEEPS or leaders.budget <= 0:
                return
            least = max(size >> slack, 4 * column.error)
            large = [row for row, value in entries.items() if abs(value) >= least]
            if not leaders.cancel(column, large, least):
                break
        eligible = (row for row in large if 4 * abs(entries[row]) >= size)
        column.entries = {row: x for row, x in entries.items() if abs(x) > column.error}
        column.error *= 2
        leaders.add(min(eligible, key=crowding.__getitem__), column, size)


class _Leaders:
    """The reduced columns, each with the row that it leads."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self._leaders: list[tuple[int, Column, int]] = []
        self._turns: dict[int, int] = {}

    def add(self, lead: int, column: Column, size: int) -> None:
        self._turns[lead] = len(self._leaders)
        self._leaders.append((lead, column, size.bit_length()))

    def cancel(self, column: Column, rows: list[int], least: int) -> bool:
        """Cancel entries of at least `least`, earliest leader first; False if there were none."""
        entries, turns = column.entries, self._turns
        due = sorted(turns[row] for row in rows if row in turns)
        if not due:
            return False
        while due:
            turn = heapq.heappop(due)
            lead, leader, shift = self._leaders[turn]
            if abs(entries[lead]) < least:
                continue
            multiple = (entries[lead] << shift) // leader.entries[lead]
            for row, value in leader.entries.items():
                entries[row] = value = entries.get(row, 0) - (multiple * value >> shift)
                if turns.get(row, -1) > turn and abs(value) >= least:
                    heapq.heappush(due, turns[row])
            column.target -= multiple * leader.target >> shift
            column.error += (abs(multiple) * leader.error >> shift) + 2
            self.budget -= len(leader.entries)
        return True
