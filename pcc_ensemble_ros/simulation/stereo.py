"""Semi-global matching of census costs (Hirschmüller, 2008), as stereo depth cameras do it."""

from __future__ import annotations

import numpy as np
from numba import njit

_UNREACHABLE = 8000


@njit(cache=True, nogil=True)
def _census(padded: np.ndarray, spacing: int) -> np.ndarray:
    """A bit for each of 5x5 neighbours, `spacing` apart: whether it is darker than the pixel."""
    height = padded.shape[0] - 4 * spacing
    width = padded.shape[1] - 4 * spacing
    codes = np.zeros((height, width), np.uint32)
    for row in range(height):
        middle = padded[row + 2 * spacing, 2 * spacing :]
        code = codes[row]
        for bit in range(25):
            other = padded[row + bit // 5 * spacing, bit % 5 * spacing :]
            for column in range(width):
                code[column] |= np.uint32(other[column] < middle[column]) << np.uint32(bit)
    return codes


@njit(inline="always")
def _ones(bits: np.uint32) -> np.int16:
    bits = np.uint32(bits - ((bits >> np.uint32(1)) & np.uint32(0x55555555)))
    bits = np.uint32(
        (bits & np.uint32(0x33333333)) + ((bits >> np.uint32(2)) & np.uint32(0x33333333))
    )
    bits = np.uint32((bits + (bits >> np.uint32(4))) & np.uint32(0x0F0F0F0F))
    return np.int16(np.uint32(bits * np.uint32(0x01010101)) >> np.uint32(24))


@njit(cache=True, nogil=True)
def _advance(
    before: np.ndarray, costs: np.ndarray, after: np.ndarray, step: int, jump: int
) -> None:
    """One step of a path for each column at once. All are (shifts + 2, columns), edged above."""
    width = costs.shape[1]
    least = before[1].copy()
    for shift in range(2, len(costs) - 1):
        for column in range(width):
            least[column] = min(least[column], before[shift, column])
    for shift in range(1, len(costs) - 1):
        lower, same, higher = before[shift - 1], before[shift], before[shift + 1]
        for column in range(width):
            stepped = np.int16(min(lower[column], higher[column]) + step)
            best = min(same[column], stepped, np.int16(least[column] + jump))
            after[shift, column] = costs[shift, column] + best - least[column]


@njit(cache=True, nogil=True)
def _costs(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(H, shifts + 2, W) Hamming distances, summed over three columns."""
    height, width = left.shape
    shifts = right.shape[1] - width + 1
    costs = np.zeros((height, shifts + 2, width), np.int16)
    single = np.zeros(width + 2, np.int16)
    for row in range(height):
        for shift in range(shifts):
            ours, theirs, summed = left[row], right[row, shift:], costs[row, shift + 1]
            for column in range(width):
                single[column + 1] = _ones(ours[column] ^ theirs[column])
            for column in range(width):
                summed[column] = single[column] + single[column + 1] + single[column + 2]
    return costs


@njit(cache=True, nogil=True)
def _down_and_up(costs: np.ndarray, step: int, jump: int) -> np.ndarray:
    """The summed costs of the two paths along the first axis."""
    totals = np.zeros_like(costs)
    for direction in (1, -1):
        before = np.full(costs.shape[1:], _UNREACHABLE, np.int16)
        after = before.copy()
        before[1:-1] = 0
        for index in range(len(costs)):
            row = index if direction > 0 else len(costs) - 1 - index
            _advance(before, costs[row], after, step, jump)
            total, path = totals[row].ravel(), after.ravel()
            for cell in range(len(total)):
                total[cell] += path[cell]
            before, after = after, before
    return totals


@njit(cache=True, nogil=True, error_model="numpy")
def _choose(totals: np.ndarray, uniqueness: float) -> np.ndarray:
    """(H, W) best shifts to a fraction of a pixel; NaN if not unique or not mutual."""
    height, shifts, width = totals.shape[0], totals.shape[1] - 2, totals.shape[2]
    chosen = np.full((height, width), np.nan, np.float32)
    for row in range(height):
        # A cost and its shift share one integer, so that a minimum finds both.
        best = np.full(width, 1 << 30, np.int32)
        rival = np.full(width, _UNREACHABLE, np.int16)
        best_from_right = np.full(width + shifts, 1 << 30, np.int32)
        for shift in range(shifts):
            total, from_right = totals[row, shift + 1], best_from_right[shift:]
            for column in range(width):
                key = np.int32(total[column] * 256 + shift)
                best[column] = min(best[column], key)
                from_right[column] = min(from_right[column], key)
        for shift in range(shifts):
            total = totals[row, shift + 1]
            for column in range(width):
                apart = abs(np.int32((best[column] & 255) - shift)) > 1
                rival[column] = min(
                    rival[column], total[column] if apart else np.int16(_UNREACHABLE)
                )
        for column in range(width):
            cost, shift = best[column] >> 8, best[column] & 255
            mutual = abs((best_from_right[column + shift] & 255) - shift) <= 1
            if mutual and 0 < shift < shifts - 1 and rival[column] > cost * uniqueness:
                lower, higher = totals[row, shift, column], totals[row, shift + 2, column]
                chosen[row, column] = shift + (lower - higher) / (
                    2 * max(lower - cost, higher - cost, 1)
                )
    return chosen


def match(
    left: np.ndarray, right: np.ndarray, spacing: int, smoothness: float, uniqueness: float
) -> np.ndarray:
    """(H, W) disparities of the grey image `left` in pixels, NaN where matching fails.

    `right` is (H, W + D): it reaches D columns further left, and D, under 255, is the greatest
    disparity. A wider `spacing` of the census window makes near things bleed over far ones, and
    more `smoothness` flattens fruit and loses stems. The best cost must beat all others by the
    factor `uniqueness`.
    """
    codes = [_census(np.pad(image, 2 * spacing, mode="edge"), spacing) for image in (left, right)]
    costs = _costs(*codes)
    step = int(8 * smoothness)
    jump = int(80 * smoothness)
    totals = _down_and_up(costs, step, jump)
    totals += _down_and_up(np.ascontiguousarray(costs.T), step, jump).T
    return right.shape[1] - left.shape[1] - _choose(totals, uniqueness)
