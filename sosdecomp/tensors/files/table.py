"""Rows of indices and a value: FROSTT, CSV and TSV, with whatever stands above them."""

import csv
import math
import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sosdecomp.errors import InputError
from sosdecomp.tensors.arrays import Array
from sosdecomp.tensors.files.coordinates import Entries
from sosdecomp.tensors.files.text import quoted, with_plain_numbers

_SEPARATORS = (";", "\t", "|", ",", None)  # None is any run of blanks
_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?")
_VALUE_NAMES = re.compile(r"values?|vals?|v|entry|coef\w*")
_INDEX_NAMES = re.compile(r"[a-z]|(?:[a-z]|index|idx|mode|dim|axis|subs?)[ _]?(?:\d+|[ijklmn])")
_SIZES = re.compile(r"\d ?[x\u00d7] ?\d+ ?[x\u00d7] ?\d")
_ROW_LABELS = ("", "unnamed: 0", "#", "id", "no", "no.")
_TITLE_LINES = 1000
_WIDEST = 100  # columns; the indices, the value, and room for others
_BLOCK = 2**17  # characters parsed at once; an odd line slows down only its own block


@dataclass(frozen=True, slots=True)
class Layout:
    """How to cut a line into cells, and which cells to read."""

    separator: str | None
    width: int
    columns: tuple[int, ...] | None = None  # the indices, then the value; None is every column
    ignored: tuple[int, ...] = ()  # may hold anything; any other column must be empty
    header: tuple[str, ...] = ()
    source: str = "each row of this format"  # what fixed the layout, for messages

    @property
    def wanted(self) -> tuple[int, ...]:
        return self.columns or tuple(range(self.width))


def read_entries(text: str) -> Entries:
    """Find the first row of numbers, lay the columns out by its header, and read to the end."""
    above: list[tuple[int, str]] = []
    for found in re.finditer(r"^.*[^\s,;|\"].*$", text, re.M):
        line = text.count("\n", 0, found.start()) + 1
        for separator in _SEPARATORS:
            if _starts_data(cells := _cells(found[0], separator), separator):
                if _heads_a_header(cells, text[found.end() : found.end() + _BLOCK]):
                    break
                header = _header(above, cells, separator)
                _refuse_column_numbers(cells, separator, header, line, text[found.end() :])
                body, separator = with_plain_numbers(text[found.start() :], separator, line)
                layout = _layout(separator, cells, header, line)
                rows, lines = read_rows(body, layout, line)
                _refuse_row_numbers(rows, layout)
                skipped = [quoted(layout.header[column]) for column in layout.ignored]
                notes = (f"Columns left out: {', '.join(skipped)}.",) if skipped else ()
                return Entries(rows[:-1], rows[-1], lines, "line", notes=notes)
        above.append((line, found[0]))
        if len(above) == _TITLE_LINES:
            break
    shown = f" (line {above[-1][0]} is {quoted(above[-1][1])})" if above else ""
    raise InputError(
        f"No row of indices and a value was found{shown}. "
        "Write one entry on each line, such as 1,2,3,0.5."
    )


def read_rows(text: str, layout: Layout, line: int) -> tuple[Array, NDArray[np.intp]]:
    """Return the wanted columns as the rows of an array, and the line that each entry came from."""
    blocks, numbers, start = [np.empty((len(layout.wanted), 0))], [np.empty(0, np.intp)], 0
    while start < len(text):
        if (end := text.find("\n", start + _BLOCK)) < 0:
            end = len(text)
        lines = text[start:end].split("\n")
        block, kept = _read_block(lines, layout, line)
        blocks.append(block)
        numbers.append(line + kept)
        start, line = end + 1, line + len(lines)
    return np.concatenate(blocks, axis=1), np.concatenate(numbers)


def _read_block(lines: list[str], layout: Layout, first: int) -> tuple[Array, NDArray[np.intp]]:
    """Return the block's entries, and the offsets of the lines that hold them."""
    if (block := _read_at_once(lines, layout)) is not None:
        return block, np.arange(len(lines))
    blank = f' \t"{layout.separator or ""}'
    kept = np.flatnonzero([bool(line.lstrip(blank)) for line in lines])
    if (block := _read_at_once([lines[offset] for offset in kept.tolist()], layout)) is not None:
        return block, kept
    return _read_one_by_one(lines, layout, first)


def _read_at_once(lines: list[str], layout: Layout) -> Array | None:
    """Use NumPy's parser, or return None unless every line is a clean entry."""
    wanted = layout.wanted
    if not lines or not lines[0].strip():
        return None
    dtype = [(str(column), "f8" if column in wanted else "U1") for column in range(layout.width)]
    try:
        table = np.loadtxt(
            lines, dtype, comments=None, delimiter=layout.separator, quotechar='"', ndmin=1
        )
    except ValueError:
        return None
    block = np.array([table[str(column)] for column in wanted])
    unused = set(range(layout.width)).difference(wanted, layout.ignored)
    stray = any((table[str(column)] != "").any() for column in unused)
    return block if len(table) == len(lines) and not stray and np.isfinite(block).all() else None


def _read_one_by_one(
    lines: list[str], layout: Layout, first: int
) -> tuple[Array, NDArray[np.intp]]:
    """Pass over empty rows and repeated headers, and name the first line that is wrong."""
    wanted, rows, kept = layout.wanted, [], []
    allowed, needed = {*wanted, *layout.ignored}, max(wanted) + 1
    for offset, line in enumerate(lines):
        cells = _cells(line, layout.separator)
        if layout.separator == "\t" and len(cells) < needed:  # typed, with blanks among the tabs
            cells = line.split()
        if not any(cells) or tuple(cells) == layout.header:
            continue
        if len(cells) < needed or not allowed.issuperset(_filled(cells)):
            raise InputError(
                f"On line {first + offset}, {quoted(line.strip())} does not fill the same "
                f"{len(wanted)} columns as {layout.source} does. "
                "Correct the line, or start it with # if it is not an entry."
            )
        rows.append([_number(cells[column], first + offset, column) for column in wanted])
        kept.append(offset)
    return np.reshape(rows, (-1, len(wanted))).T, np.array(kept, np.intp)


def _number(cell: str, line: int, column: int) -> float:
    try:
        number = float(cell.replace("_", "?"))  # Python would read 1_5 as 15
    except ValueError:
        problem = f"holds {quoted(cell)}, which is not a number" if cell else "is empty"
    else:
        if math.isfinite(number):
            return number
        problem = f"holds {quoted(cell)}, which is NaN or infinite"
    raise InputError(
        f"On line {line}, column {column + 1} {problem}. Write a finite number there, "
        "such as -1.5 or 2e-3."
    )


def _cells(line: str, separator: str | None) -> list[str]:
    if '"' in line and len(line) < csv.field_size_limit():
        line = line if separator else " ".join(line.split())
        cells = next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))
    else:
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def _filled(cells: list[str]) -> list[int]:
    return [column for column, cell in enumerate(cells) if cell]


def _count_numbers(cells: list[str]) -> int:
    return sum(_NUMBER.fullmatch(cell) is not None for cell in cells)


def _starts_data(cells: list[str], separator: str | None) -> bool:
    """Any title splits at blanks, so there the numbers must come first."""
    return _count_numbers(cells if separator else cells[:3]) >= 3


def _heads_a_header(cells: list[str], below: str) -> bool:
    """A title may hold numbers, as long as they are too few for an entry of the header under it."""
    names = re.split(r'[\s,;|"]+', below.lstrip(' \t\n,;|"').partition("\n")[0].rstrip(' \t,;|"'))
    numbers = _count_numbers(cells)
    return all(map(_is_column_name, names)) and numbers < len(names)


def _header(above: list[tuple[int, str]], row: list[str], separator: str | None) -> list[str]:
    """Return the nearest line above that names the columns, or else one that may name them."""
    header: list[str] = []
    filled = _filled(row)
    for line, text in reversed(above):
        cells = _cells(text, separator)
        named = _filled(cells)
        words = [cells[column] for column in named]
        # A spoilt first entry must not pass for a title.
        like_entry = len(words) == len(filled) or _count_numbers(words[:1])
        if like_entry and _count_numbers(words) >= 2 and not _SIZES.search(text):
            raise InputError(
                f"On line {line}, {quoted(text.strip())} is neither a title nor a whole row of "
                "indices and a value. Correct the line, or start it with # if it is a title."
            )
        known = sum(map(_is_column_name, words))
        if len(words) < 3 or (not separator and known < len(words)):
            continue
        reaches_value = named[-1] < len(row) or any(
            _VALUE_NAMES.fullmatch(cell.lower()) for cell in cells[: len(row)]
        )
        if set(filled) <= {0, *named} and reaches_value:
            if known >= 2:
                return cells
            header = header or cells
        elif known == len(words):
            raise InputError(
                f"On line {line}, the header names {len(named)} columns, but the first row "
                f"fills {len(filled)}. Name every column; if the numbers have decimal commas, "
                "separate the columns with semicolons."
            )
    return header


def _is_column_name(cell: str) -> bool:
    return bool(_INDEX_NAMES.fullmatch(cell.lower()) or _VALUE_NAMES.fullmatch(cell.lower()))


def _refuse_column_numbers(
    row: list[str], separator: str | None, header: list[str], line: int, rest: str
) -> None:
    """pandas heads unnamed columns with 0,1,2,3, which would pass for an entry counted from 0."""
    filled = [cell for cell in row if cell]
    if separator and not header and filled == list(map(str, range(len(filled)))) and rest.strip():
        raise InputError(
            f"On line {line}, {quoted(separator.join(row))} may be column numbers or an entry. "
            "If it is a header, replace it with names such as i,j,k,value; if it is an entry, "
            "put such a header above it."
        )


def _refuse_row_numbers(rows: Array, layout: Layout) -> None:
    """A first column that counts the rows, as pandas writes one, would pass for one more index."""
    first = min(layout.wanted)
    name = layout.header[first].lower() if first < len(layout.header) else ""
    if len(rows) < 5 or first == layout.wanted[-1] or (name != "n" and _is_column_name(name)):
        return
    place = layout.wanted.index(first)
    counts = rows[place]
    if len(counts) < 4 or counts[0] > 1 or (np.diff(counts) != 1).any():
        return
    if counts[-1] > np.delete(rows[:-1], place, axis=0).max():
        raise InputError(
            f"From {layout.source} on, the first column may be row numbers or an index. Say which "
            "in a header, such as id,i,j,k,value or i,j,k,l,value."
        )


def _layout(separator: str | None, row: list[str], header: list[str], line: int) -> Layout:
    """Without names, the filled columns are the indices in order and then the value."""
    if any(row[_WIDEST:]) or any(header[_WIDEST:]):
        raise InputError(
            f"On line {line}, the table has more than {_WIDEST} columns. "
            "Write one entry on each line: its indices, then its value."
        )
    names = {column: name.lower() for column, name in enumerate(header) if name}
    ignored = [0] if header and row[0] and header[0].lower() in _ROW_LABELS else []
    if not any(map(_is_column_name, header)):  # then it may be a title with commas in it
        names = dict.fromkeys(_filled(row), "")
    columns = [column for column in names if column not in ignored]
    values = [column for column in columns if _VALUE_NAMES.fullmatch(names[column])]
    if {"u", "w"} <= set(names.values()):  # then v is the index between them
        values = [column for column in values if names[column] != "v"]
    value = values[0] if len(values) == 1 else columns[-1]
    indices = [column for column in columns if column != value]
    named = [column for column in indices if _INDEX_NAMES.fullmatch(names[column])]
    if len(values) == 1 and len(named) >= 3:
        if named[2] < value:  # a short name after the value, such as n, is no index
            named = [column for column in named if column < value]
        ignored += [column for column in indices if column not in named]
        indices = named
    if all(names[column] in tuple("ijklmn") for column in indices):
        if names[value] in tuple("ijkl"):
            raise InputError(
                f"The header above line {line} ends in the index {names[value]!r}. "
                "Add a column named value."
            )
        indices.sort(key=names.__getitem__)
    elif all(re.fullmatch(r"\D+\d", names[column]) for column in indices):  # mode1, mode2
        indices.sort(key=lambda column: names[column][-1])
    width = min(max(len(row), len(header)), _WIDEST)
    return Layout(
        separator, width, (*indices, value), tuple(ignored), tuple(header), f"line {line}"
    )
