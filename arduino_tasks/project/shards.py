"""Splits cells between machines. A profile's cells share a core, so they stay together where the sizes allow."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from arduino_tasks.project.model import Cell

TOLERANCE = 0.2


def split(cells: Sequence[Cell], count: int) -> list[list[Cell]]:
    """`count` shards that depend on nothing but the cells' ids."""
    ordered = sorted(cells, key=lambda cell: (cell.profile.name, cell.versions, cell.id))
    groups = [list(group) for _, group in itertools.groupby(ordered, lambda cell: (cell.profile.name, cell.versions))]
    groups.sort(key=len, reverse=True)
    even = len(cells) / count

    whole: list[list[Cell]] = [[] for _ in range(count)]
    for group in groups:
        min(whole, key=len).extend(group)
    if all(abs(len(shard) - even) <= TOLERANCE * even for shard in whole):
        return whole

    # Cut the row of cells evenly, and move each cut to the end of a profile if one is near.
    ends = list(itertools.accumulate(map(len, groups)))
    cuts = [0]
    for number in range(1, count):
        near = (end for end in ends if abs(end - number * even) <= TOLERANCE / 2 * even - 0.5)
        cuts.append(next(near, round(number * even)))
    row = list(itertools.chain.from_iterable(groups))
    return [row[start:end] for start, end in itertools.pairwise([*cuts, len(row)])]
