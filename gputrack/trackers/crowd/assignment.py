"""The cheapest way to give rows columns, by shortest augmenting paths.

Nearly every row's cheapest column is free, so its search ends at once. SciPy's solvers cannot use that.
"""

import heapq

import numpy as np

from gputrack.backends.cpu.jit import kernel
from gputrack.trackers.crowd.records import NONE


@kernel
def assign(rows: np.ndarray, columns: np.ndarray, costs: np.ndarray, count: int, refusal: float) -> np.ndarray:
    """The column, or NONE, of each of ``count`` rows, at the least total cost. A row with none costs ``refusal``.

    The offers are sorted by row.
    """
    starts = np.searchsorted(rows, np.arange(count + 1))
    width = columns.max() + 1 if len(columns) else 0  # past it, each row has a column of its own for refusal
    holders, prices = np.full(width + count, NONE), np.zeros(width + count)
    chosen, paid = np.full(count, NONE), np.zeros(count)
    # Of the columns that a search has reached: which search that was, and by which row's offer of which cost.
    reached_by, bidders, bids = np.full(width + count, NONE), np.empty(width + count, np.int64), np.empty(width + count)
    reached, frontier = [(0, 0.0)], [(0.0, 0, 0, 0.0)]
    for newcomer in range(count):
        cheapest, bid, distance = width + newcomer, refusal, refusal
        for offer in range(starts[newcomer], starts[newcomer + 1]):
            if costs[offer] + prices[columns[offer]] < distance:
                cheapest, bid, distance = columns[offer], costs[offer], costs[offer] + prices[columns[offer]]
        if holders[cheapest] == NONE:
            holders[cheapest], chosen[newcomer], paid[newcomer] = newcomer, cheapest, bid
            continue
        reached.clear()
        frontier.clear()
        row, distance, column = newcomer, 0.0, NONE
        while row != NONE:
            base = distance - (paid[row] + prices[column] if column != NONE else 0.0)
            heapq.heappush(frontier, (base + refusal + prices[width + row], width + row, row, refusal))
            for offer in range(starts[row], starts[row + 1]):
                wanted, cost = int(columns[offer]), costs[offer]
                if cost < refusal and reached_by[wanted] != newcomer:
                    heapq.heappush(frontier, (base + cost + prices[wanted], wanted, row, cost))
            distance, column, bidder, bid = heapq.heappop(frontier)
            while reached_by[column] == newcomer:
                distance, column, bidder, bid = heapq.heappop(frontier)
            reached_by[column], bidders[column], bids[column] = newcomer, bidder, bid
            reached.append((column, distance))
            row = holders[column]
        for passed, its_distance in reached:
            prices[passed] += distance - its_distance
        while column != NONE:  # each row on the path moves to the column that it bid for
            row = bidders[column]
            holders[column], paid[row] = row, bids[column]
            chosen[row], column = column, chosen[row]
    return np.where(chosen < width, chosen, NONE)
