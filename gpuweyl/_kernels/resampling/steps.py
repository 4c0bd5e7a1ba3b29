"""Weigh one frame's blocks, and take a Gauss-Newton step from their tables.

`moves` is (parameters, 3, blocks): how far each parameter moves each block along z, y and x.
"""

from typing import Any

from gpuweyl._kernels.portable import (
    Buffer,
    Lanes,
    fill,
    float32,
    float64,
    load_first,
    select,
    sqrt,
    store_first,
)
from gpuweyl._kernels.resampling.blocks import (
    CURVED,
    ENERGY,
    FIT,
    INSIDE,
    PINNING,
    PIXELS,
    PULLS,
    SMOOTH,
    STIFFNESS,
    TEXTURE,
)
from gpuweyl._kernels.resampling.teams import team_span, team_total

COUNT, ACROSS, NDIM, PARAMETERS, MANNER = range(5)  # the items of `plan`
# If EVEN, no block counts for much more than a usual one, and a long edge only where it fits.
# If WARY, not even there.
PRECISE, EVEN, WARY = range(3)
# A frame's `state`, which starts as zeros. DOUBT is the deviation that noise gives a picture's
# shift, and STRAYS the share of the blocks that fit far worse than noise explains.
LENGTH, DOUBT, STRAYS, GAIN, ANSWER, BRAKE, PROPOSED = range(7)
NORMAL, SQUARE, STATE = 12, 54, 96  # room for the equations
_WIDTH = 7  # of an equation: six coefficients at most, and the right side
_LOOSE, _LOOSE_BY_AN_EDGE = 3e-4, 0.3  # a direction with less of the stiffness is held
_ONE_WAY = 0.005


def weigh(
    own: Buffer, sums: Buffer, plan: Buffer, weights: Buffer, state: Buffer, member: int
) -> None:
    """Inverse variances, but less where a block fits worse than most: something moved there."""
    n, zero = plan[COUNT], fill(float32(0))
    says, variances, misfits, stiffnesses = zero, zero, zero, zero
    for b in range(member, n, team_span()):
        say, variance, misfit = _opinion(own, sums, plan, b)
        says, variances = says + say, variances + variance * say
    share = float32(1) / (team_total(says) + float32(1e-20))
    least = float32(team_total(variances) * share * 1e-3 + 1e-9)
    for b in range(member, n, team_span()):
        say, variance, misfit = _opinion(own, sums, plan, b)
        misfits += _root(misfit + least) * say
        stiffnesses += _root(_firmness(own, n, b) / (misfit + least)) * say
    usual = max(_power(team_total(misfits) * share), least)
    cap = _power(team_total(stiffnesses) * share) + float32(1e-9)

    curved, own_curved, smooth, own_smooth, strays = zero, zero, zero, zero, zero
    for b in range(member, n, team_span()):
        say, variance, misfit = _opinion(own, sums, plan, b)
        ratio = usual / (misfit + usual)
        weight = _read(sums, INSIDE, n, b) * ratio * ratio * (float32(2) / usual)
        fit = _read(sums, FIT, n, b)
        stray = (ratio < float32(0.25)) & (fit < float32(0.7))
        strays += select(stray, _read(own, TEXTURE, n, b), zero)
        if plan[MANNER] != PRECISE:
            trust = max(_read(own, TEXTURE, n, b), _power(fit) * float32(plan[MANNER] == EVEN))
            weight *= trust * cap / (_firmness(own, n, b) * weight + cap)
        store_first(weights, b, weight, n - b)
        curved += weight * _read(sums, CURVED, n, b)
        smooth += weight * _read(sums, SMOOTH, n, b)
        own_curved += weight * _read(own, CURVED, n, b)
        own_smooth += weight * _read(own, SMOOTH, n, b)
    # Noise in the reference adds to its own stiffness, but not to how a frame answers a shift.
    # The curvature measures that answer, gain included.
    gain = max(team_total(smooth) / (abs(team_total(own_smooth)) + 1e-20), 1e-3)
    answer = max(team_total(curved) / (abs(team_total(own_curved)) + 1e-20), gain * 0.25)
    state[GAIN], state[ANSWER], state[STRAYS] = gain, answer, team_total(strays) / float32(n)


def gather_equations(
    own: Buffer,
    sums: Buffer,
    plan: Buffer,
    moves: Buffer,
    weights: Buffer,
    state: Buffer,
    member: int,
) -> None:
    n, size = plan[COUNT], plan[PARAMETERS]
    for p in range(size):
        for q in range(p, size + 1):  # the last is the right side
            total = fill(float32(0))
            for i in range(3 - plan[NDIM], 3):
                for b in range(member, n, team_span()):
                    pull = _read(sums, PULLS + i, n, b)
                    if q < size:
                        pull = fill(float32(0))
                        for j in range(3 - plan[NDIM], 3):
                            stiffness = _read(own, STIFFNESS + 3 * i + j, n, b)
                            pull += stiffness * _read(moves, 3 * q + j, n, b)
                    total += pull * _read(moves, 3 * p + i, n, b) * _read(weights, 0, n, b)
            value = team_total(total)
            state[NORMAL + p * _WIDTH + q] = value
            if q < size:
                state[NORMAL + q * _WIDTH + p] = value


def solve(plan: Buffer, moves: Buffer, generators: Buffer, state: Buffer, update: Buffer) -> None:
    """The matrix by which to multiply the frame's. Only one member of a team may call this."""
    n, size, ndim = plan[COUNT], plan[PARAMETERS], plan[NDIM]
    down, across, both = state[NORMAL], state[NORMAL + _WIDTH + 1], state[NORMAL + 1]
    determinant, trace = down * across - both * both, abs(down + across) + 1e-20
    state[DOUBT] = sqrt(trace / max(determinant * state[GAIN] * state[ANSWER], float64(1e-30)))
    # Blocks on either side of one edge seem to pin its width, so there more must be held.
    _eliminate(state, size, ndim if determinant < _ONE_WAY * trace * trace else size)
    undone, before = float64(0), float64(1e-20)
    for p in range(size):
        change = state[SQUARE + p * _WIDTH + size] / (
            state[SQUARE + p * _WIDTH + p] * state[ANSWER]
        )
        last = state[PROPOSED + p]
        undone, before = undone + change * last, before + last * last
        state[PROPOSED + p] = -change
    # A step that undoes the last shows that one overshot, and by how much.
    brake = max(state[BRAKE], float64(1)) * (min(max(undone / before, float64(0)), float64(1)) + 1)
    length = float64(0)
    for corner in range(12):
        block = (corner & 1) * (plan[ACROSS] - 1) + (corner >> 1 & 1) * (n - plan[ACROSS])
        move = float64(0)
        for p in range(size):
            move += state[PROPOSED + p] * float64(moves[(3 * p + (corner >> 2)) * n + block])
        length = max(length, abs(move) / brake)
    state[BRAKE], state[LENGTH] = brake, length
    entries = (ndim + 1) * (ndim + 1)
    for entry in range(entries):
        total = float64(0)
        for p in range(size):
            total += state[PROPOSED + p] * generators[p * entries + entry]
        total /= brake * max(length, float64(1))  # the linear model holds for a pixel
        update[entry] = total + float64(entry % (ndim + 2) == 0)


def _eliminate(state: Buffer, size: int, free: int) -> None:
    """Diagonalise (N² + μ²) x = N r. That solves N x = r, but holds the loose directions."""
    trace = float64(1e-30)
    for p in range(size):
        trace += abs(state[NORMAL + p * _WIDTH + p])
    for p in range(size):
        ridge = trace * (_LOOSE if p < free else _LOOSE_BY_AN_EDGE)
        for q in range(size + 1):
            total = ridge * ridge * float64(p == q)
            for k in range(size):
                total += state[NORMAL + p * _WIDTH + k] * state[NORMAL + k * _WIDTH + q]
            state[SQUARE + p * _WIDTH + q] = total
    for k in range(size):
        for p in range(size):
            factor = state[SQUARE + p * _WIDTH + k] / state[SQUARE + k * _WIDTH + k]
            for q in range(0 if p != k else size + 1, size + 1):
                state[SQUARE + p * _WIDTH + q] -= factor * state[SQUARE + k * _WIDTH + q]


def _opinion(own: Buffer, sums: Buffer, plan: Buffer, b: int) -> tuple[Lanes, Lanes, Lanes]:
    """The blocks' say in what is usual, their variance, and the part of it that does not fit.

    Empty background, a foreground and a long edge such as a field stop's have little say.
    """
    n, kind = plan[COUNT], PINNING if plan[MANNER] == PRECISE else TEXTURE
    fit = _read(sums, FIT, n, b)
    variance = _read(sums, ENERGY, n, b) / max(_read(own, PIXELS, n, b), float32(1))
    return fit * _read(own, kind, n, b), variance, variance - variance * fit


def _firmness(own: Buffer, n: int, b: int) -> Lanes:
    return abs(_read(own, STIFFNESS + 4, n, b) + _read(own, STIFFNESS + 8, n, b))


def _read(table: Buffer, row: int, n: int, b: int) -> Lanes:
    return load_first(table, row * n + b, n - b)


def _root(value: Lanes) -> Lanes:
    """The mean of 16th roots, raised again, is near the geometric mean and needs no logarithm."""
    return sqrt(sqrt(sqrt(sqrt(value))))


def _power(value: Any) -> Any:
    fourth = value * value * value * value
    return fourth * fourth * fourth * fourth
