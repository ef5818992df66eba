"""Split a cell's shrinkage among the provider's cells: its indicators, in every period.

With `d` the provider's effects and `P` their prior precision, the log posterior's slope in `d` is
`score - P @ d`. Any such slope has posterior mean zero, whatever the family. Two splits follow:

- Pulls. A cell's score is its size times the distance from its rate to its observed rate, so that
  distance has the mean of `-(P @ d)[k]` over the size.
- Evidence. For any fixed diagonal `W`, `d` has the mean of `inv(P + W) @ (W @ d + score)`, which is
  one Newton step from `d`. With `W` the cells' information, the last factor's terms hardly depend
  on `d`: each is what one cell's data say, and is zero for an empty cell.

In both, the cell's own term is the move less the other terms, so each adds up without Monte Carlo
error. Arrays here are draws by providers by periods by indicators, with one period at least.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from bayesprov.arrays import Floats
from bayesprov.results.composite.cell_counts import CellCounts
from bayesprov.results.composite.cell_draws import CellDraws
from bayesprov.results.posterior import correlation_matrices
from bayesprov.threads import on_threads, parts

_MOST_INVERTED_VALUES = 30_000_000  # about two seconds
_MOST_CELL_DRAWS, _FEWEST_DRAWS = 20_000_000, 100
_COST_OF_A_RANGE = 10  # beside a published count
_CHUNK_VALUES = 500_000
_CERTAIN = 1e10  # an exact score's information, beside its prior's


class _Cells(NamedTuple):
    counts: CellCounts
    effect: Floats
    predictor: Floats
    score: Floats
    information: Floats  # its mean over the draws


@dataclass(frozen=True, eq=False)
class Splitter:
    draws: CellDraws  # with an axis of periods
    correlation: Floats  # draws by pairs of indicators
    persistence: Floats  # draws by periods by periods: the correlations between them
    each_draw: bool = True  # evidence takes each draw's covariance, and not their mean

    @cached_property
    def for_all_providers(self) -> Self:
        """A splitter that explains every cell in seconds. A small fit's is the same."""
        draws, counts = self.draws, self.draws.counts
        cost = counts.trials.size + _COST_OF_A_RANGE * int((counts.highest > counts.lowest).sum())
        kept = slice(
            None, None, max(len(draws.sd) // max(_MOST_CELL_DRAWS // cost, _FEWEST_DRAWS), 1)
        )
        names = ("intercept", "effect", "sd", "slopes")
        fewer = replace(draws, **{name: getattr(draws, name)[kept] for name in names})
        thinned = type(self)(fewer, self.correlation[kept], self.persistence[kept])
        return replace(thinned, each_draw=thinned.can_invert(len(draws.traits)))

    def can_invert(self, providers: int) -> bool:
        """Say whether a matrix can be inverted for each of some providers in every draw."""
        draws, cells = len(self.draws.sd), self.draws.intercept[0].size
        return providers * draws * (cells**2 + 16) <= _MOST_INVERTED_VALUES

    @cached_property
    def _covariances(self) -> tuple[Floats, Floats]:
        """Between the periods, and between the indicators."""
        sd = self.draws.sd
        matrices = correlation_matrices(self.correlation, sd.shape[1])
        return self.persistence, matrices * sd[:, :, None] * sd[:, None, :]

    @cached_property
    def _precision(self) -> Floats:
        """`P`, for each draw or once, with a place for the providers."""
        periods, indicators = (
            np.linalg.inv(each if self.each_draw else each.mean(axis=0, keepdims=True))
            for each in self._covariances
        )
        size = periods.shape[1] * indicators.shape[1]
        return np.einsum("dst,dkl->dsktl", periods, indicators).reshape(-1, 1, size, size)

    def _cells(self, rows: slice) -> _Cells:
        draws = self.draws
        counts = draws.counts.changed(lambda grid: grid[:, rows].swapaxes(0, 1))
        effect = draws.effect[:, :, rows].swapaxes(1, 2).astype(float)
        predictor = effect + draws.intercept[:, None] + counts.offset
        if draws.traits.size:
            predictor += draws.target(rows).swapaxes(1, 2)
        information = counts.at("information", predictor).mean(axis=0)
        information = np.where(counts.exact, _CERTAIN / draws.sd.min(axis=0) ** 2, information)
        return _Cells(counts, effect, predictor, counts.at("score", predictor), information)

    def _solve(self, information: Floats, values: Floats) -> Floats:
        """Return `inv(P + W) @ values`, by draw (or once) and then by provider."""
        diagonal = information.reshape(len(information), -1, 1)
        return np.linalg.solve(self._precision + diagonal * np.eye(diagonal.shape[1]), values)

    def evidence(self, rows: slice, period: int) -> tuple[Floats, Floats]:
        """Return what each cell adds to each of one period's, and the counts' expected rates.

        The first is providers by indicators by periods by indicators, with each own term 0.
        """
        counts, effect, predictor, score, information = self._cells(rows)
        draws, providers, periods, indicators = effect.shape
        own = np.eye(periods * indicators)[:, period * indicators : (period + 1) * indicators]
        gain = self._solve(information, own) * (1 - own) * ~counts.exact[:, period, None]

        def by_gain(values: Floats) -> Floats:
            return values.reshape(len(gain), draws // len(gain), providers, -1).swapaxes(1, 2)

        said = by_gain(information * effect + score)
        slope = _secant(counts, by_gain(predictor[:, :, period]), -said @ gain)
        terms = (gain * (said.mT @ slope)).sum(axis=0).mT / draws
        counts = counts.take(np.s_[:, period])
        start = counts.rate_of(counts.at("completed", predictor[:, :, period]).mean(axis=0))
        return terms.reshape(providers, indicators, periods, indicators), start

    def all_evidence(self, period: int) -> tuple[Floats, Floats]:
        draws, cells = len(self.draws.sd), self.draws.intercept[0].size
        values = cells * max(draws, len(self._precision) * cells)
        chunks = parts(len(self.draws.traits), _CHUNK_VALUES // values)
        terms, starts = zip(*on_threads(lambda r: self.evidence(r, period), chunks), strict=True)
        return np.concatenate(terms), np.concatenate(starts)

    def pull_draws(self, provider: int, period: int, indicator: int) -> Floats:
        """Return draws by periods by indicators."""
        counts, effect, predictor, score, information = self._cells(slice(provider, provider + 1))
        effect, cell = effect[:, 0], (0, period, indicator)
        family, rows = counts.families[indicator], counts.rows(indicator).take((0, period))
        periods, indicators = map(np.linalg.inv, self._covariances)
        precision = periods[:, period, :, None] * indicators[:, indicator, None, :]
        precision[:, period, indicator], own_precision = 0, precision[:, period, indicator].copy()
        own, line = predictor[:, *cell], replace(counts, families=(family,))
        origin: Floats
        if rows.trials:
            # A Newton step from `d` has the same mean, and less noise.
            slope = (score[:, 0] - periods @ effect @ indicators).reshape(
                len(self._precision), -1, effect[0].size
            )
            step = self._solve(information, slope.mT[:, None])[:, 0].mT
            pulls: Any = -precision * (effect + step.reshape(effect.shape))
            if family.is_count:
                pulls, origin = pulls / rows.trials, family.completed(rows, own) / rows.trials
            else:
                pulls *= rows.error**2 * _secant(line, rows.outcome, own.mean() - rows.outcome)
                origin = family.rate(rows.outcome)
        else:
            pulls = -precision * effect / own_precision[:, None, None]
            centre = own - effect[:, period, indicator]
            pulls *= _secant(line, centre, pulls.sum(axis=(1, 2)))[:, None, None]
            origin = family.rate(centre)
        pulls[:, period, indicator] = family.rate(own) - origin - pulls.sum(axis=(1, 2))
        return pulls * ~counts.exact[cell]


def _secant(counts: CellCounts, predictor: Any, move: Any) -> Floats:
    """Return the change in rate per unit of the predictor, over a move."""
    move = np.atleast_1d(np.where(np.abs(move) < 1e-6, 1e-6, move))
    start = np.atleast_1d(predictor)
    return (counts.rate(start + move) - counts.rate(start)) / move
