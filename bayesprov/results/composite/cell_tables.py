"""A composite fit's tables of cells: their shrunken rates, and why each moved."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesprov.arguments import whole
from bayesprov.arrays import Floats
from bayesprov.columns.lookup import positions_of
from bayesprov.errors import DataError
from bayesprov.results.cards.flags import MIN_CASES
from bayesprov.results.cards.over_time import CardOverTime
from bayesprov.results.cards.score import Within, peer_groups
from bayesprov.results.composite.cell_counts import CellCounts
from bayesprov.results.composite.cell_draws import CellDraws
from bayesprov.results.composite.pulls import Splitter
from bayesprov.results.composite.references import cell_verdicts
from bayesprov.results.composite.univariate import population_and_univariate
from bayesprov.results.estimates import check_ci_prob, estimates, mean_and_error
from bayesprov.results.periods import per_period, period_correlations
from bayesprov.results.posterior import correlation_matrices

_ERRORS_OUTSIDE = 3  # Monte Carlo errors, beyond which shrinkage is nontypical


@dataclass(frozen=True, eq=False, repr=False)
class CellTables(CardOverTime):
    def __post_init__(self) -> None:
        """Add `rate` for ArviZ. It follows from the effects, so no table or saved file has it."""
        posterior = self.idata["posterior"]
        if "rate" not in posterior:
            effect = posterior[f"effect_{self.provider}"].variable
            rates = self._cell_draws.all_rates()
            by_chain = rates.reshape(*effect.shape[:2], *rates.shape[1:])
            posterior["rate"] = xr.Variable(effect.dims, by_chain.mT)

    def _saved_groups(self) -> dict[str, xr.Dataset]:
        groups = super()._saved_groups()
        return groups | {"posterior": groups["posterior"].drop_vars("rate", errors="ignore")}

    @property
    def provider(self) -> str:
        """The name of the providers' id column."""
        return self.about.levels[0]

    @property
    def providers(self) -> pd.Index:
        """The providers' ids, in the order of their draws."""
        return pd.Index(self.ids()[self.provider])

    @property
    def risk_adjusted(self) -> bool:
        """Whether some cells' rates depend on their case mix."""
        return bool(self._cell_draws.counts.offset.any())

    @property
    def counts(self) -> CellCounts:
        """One period's data, as arrays of providers by indicators."""
        return self.at()._cell_draws.counts

    @cached_property
    def _cell_draws(self) -> CellDraws:
        return CellDraws(
            CellCounts.from_group(self.idata["counts"].to_dataset(), self.about),
            self.draws("intercept", thinned=True),
            self.draws(f"effect_{self.provider}"),
            self.draws(f"sd_{self.provider}", thinned=True),
            *self._traits_and_slopes(self.provider),
            drifted=self.is_forecast,
        )

    @cached_property
    def _shrinkage(self) -> pd.DataFrame:
        """Each cell's joint mean, against its observed, population and univariate rates."""
        draws, counts = self._cell_draws, self.counts
        # Without traits, the population's own draws serve, and they are not thinned.
        intercept, sd = self.draws("intercept"), self.draws(f"sd_{self.provider}")
        every = replace(draws, intercept=intercept, sd=sd, slopes=np.empty((*sd.shape, 0)))
        population, univariate = population_and_univariate(draws if draws.traits.size else every)
        joint, error = np.hstack(draws.in_chunks(lambda rows: mean_and_error(draws.rates(rows))))
        joint = np.where(draws.pinned, counts.observed, joint)
        # A censored cell's observed rate could be anywhere in its range, so the span holds it all.
        least = np.minimum.reduce([counts.rate_of(counts.lowest), population, univariate])
        most = np.maximum.reduce([counts.rate_of(counts.highest), population, univariate])
        outside = np.maximum(least - joint, joint - most).clip(0)
        # A rate that hardly varies can differ from its quadrature by the draws' rounding alone.
        threshold = _ERRORS_OUTSIDE * error + np.finfo(draws.precision).eps * np.abs(joint)
        mark = np.where(outside > threshold, "nontypical", "typical")
        columns = {
            "observed": counts.observed,
            "population": population,
            "univariate": univariate,
            "mean": joint,
            "shrinkage": np.where(counts.measured, mark, "imputed"),
            "outside": outside,
            "mcse": error,
        }
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()})

    def _grid(self, column: str) -> Floats:
        return self._shrinkage[column].to_numpy().reshape(self.counts.trials.shape)

    @per_period
    def point_rates(self) -> pd.DataFrame:
        """Return `rates` without the intervals and verdicts, which take most of its time."""
        counts = self.counts
        cells = self.cells().rename(columns={"stratum": "indicator"})
        trials, events = cells.pop("cases"), cells.pop("events")
        cells["events"] = events.where(np.resize(counts.has("is_count"), len(cells)))
        cells["trials"] = trials
        if counts.error.any():
            cells["se"] = np.where(counts.error > 0, counts.error, np.nan).ravel()
        if self.risk_adjusted:
            expected = np.where(counts.has_expected, counts.rate(counts.offset), np.nan)
            cells["expected"] = expected.ravel()
        cells = cells.join(self._shrinkage)
        cells.loc[self._only_prior(counts.trials.ravel()), ["population", "univariate"]] = np.nan
        return cells

    @per_period
    def rates(
        self,
        *,
        reference: str | None = None,
        within: Within = None,
        min_cases: int = MIN_CASES,
        ci_prob: float = 0.95,
    ) -> pd.DataFrame:
        """Return each cell's observed and shrunken rates, in its indicator's units, and verdicts.

        Parameters
        ----------
        reference
            What a cell is judged against: ``"patients"`` (the default), ``"provider"``,
            ``"expected"`` or ``"average"``, as the class describes them.
        within
            An attribute. The reference is then that of the providers that share it.
        min_cases
            A cell of fewer patients is flagged ``"too few cases"``.
        ci_prob
            The probability of the interval, and of the one that sets the flag.
        period
            One of `periods`, or ``"all"``. By default the latest.

        Returns
        -------
        pandas.DataFrame
            A row for each provider and `indicator`, with its `events` and `trials`, any estimate's
            `se` on the link's scale, and any `expected` rate. `mean`, `sd`, `lower` and `upper`
            describe the jointly shrunken rate. `population` is the rate at the provider's target,
            and `univariate` uses that and the cell's own data alone. `outside` is how far `mean`
            lies beyond the span of those two and `observed`. `shrinkage` is ``"nontypical"`` where
            that exceeds three Monte Carlo errors (`mcse`), ``"imputed"`` where there are no data,
            and otherwise ``"typical"``. `flag`, `p_better` and `p_worse` set the shrunken rate
            against the `reference` rate, and `own_counts` does so for the cell's own data.

        Examples
        --------
        >>> counts, _ = bp.simulate.indicators(40, 3, seed=1)
        >>> roles = {"indicator": "indicator", "events": "events", "trials": "eligible"}
        >>> fit = bp.CompositeModel(counts, provider="facility", **roles).fit(seed=1)
        >>> fit.rates()[["observed", "univariate", "mean", "shrinkage", "flag"]].shape
        (120, 5)
        """
        check_ci_prob(ci_prob)
        draws, table = self._cell_draws, self.point_rates()
        peers = peer_groups(self.units(), within)
        reference = reference or self.about.reference
        good, least = np.array(self.about.higher_is_better), whole("min_cases", min_cases, 0)
        verdicts = cell_verdicts(draws, reference, peers, good, least, ci_prob)
        joint = pd.concat(draws.in_chunks(lambda rows: estimates(draws.rates(rows), ci_prob)))
        joint = joint.reset_index(drop=True).assign(mean=table["mean"])
        exact = draws.pinned.ravel()
        joint.loc[exact, "sd"] = 0.0
        joint.loc[exact, "lower"] = joint.loc[exact, "upper"] = table["mean"][exact]
        upto = list(table.columns).index("mean")
        return pd.concat([table.iloc[:, :upto], joint, table.iloc[:, upto + 1 :], verdicts], axis=1)

    @cached_property
    def _splitter(self) -> Splitter:
        draws, pairs = self._cell_draws, self._pairs(self.provider, thinned=True)
        if self.about.times:
            persistence = self.draws(f"persistence_{self.provider}", thinned=True)
            return Splitter(draws, pairs, period_correlations(persistence, self.about.times))
        one_period = {name: getattr(draws, name)[:, None] for name in ("intercept", "effect")}
        draws = replace(draws, counts=draws.counts.take(None), **one_period)
        return Splitter(draws, pairs, np.ones((len(pairs), 1, 1)))

    def _closed(self, rows: slice, terms: Floats, start: Floats) -> tuple[Floats, Floats]:
        """Give each cell's own term what is left of its move, and say where each move starts."""
        if self.is_forecast:
            raise DataError(
                "A forecast has no observed rate to move from. Explain the last period."
            )
        known = np.where(self.counts.measured, self.counts.observed, self._grid("population"))[rows]
        start = np.where(np.isnan(known), start, known)
        left = self._grid("mean")[rows] - start - terms.sum(axis=(2, 3))
        own = np.arange(len(self.strata))
        terms[:, own, self.period_position or 0, own] = left
        return terms, start

    @per_period
    def explain(self, provider: Any, indicator: Any) -> pd.DataFrame:
        """Split a cell's move from its observed to its shrunken rate among the provider's cells.

        A censored cell starts from its hidden count's expectation, and an empty cell from the
        population rate. An exact score does not move.

        Parameters
        ----------
        provider, indicator
            The cell's id and indicator.
        period
            The cell's period, by default the latest.

        Returns
        -------
        pandas.DataFrame
            A row for each `indicator`, and with periods for each `period` too. `pull` and
            `evidence` each add up to the move, in the units of the cell asked about, and its own
            row is the population's part. `evidence` is what each cell's own data add. `pull` is
            its force at the shrunken rates, with a Monte Carlo error of `mcse`; among close
            correlates the pulls are large and nearly cancel. Beside them stand the `correlation`,
            and that cell's `events`, `trials`, and `observed`, `population` and `shrunken` rates.

        Examples
        --------
        >>> counts, _ = bp.simulate.indicators(40, 3, seed=1)
        >>> roles = {"indicator": "indicator", "events": "events", "trials": "eligible"}
        >>> fit = bp.CompositeModel(counts, provider="facility", **roles).fit(seed=1)
        >>> table = fit.explain("F00001", "QI01")
        >>> move = table["shrunken"][0] - table["observed"][0]
        >>> bool(abs(table["evidence"].sum() - move) < 1e-12)
        True
        """
        row = int(positions_of([provider], self.providers, self.provider)[0])
        own = int(positions_of([indicator], self.strata, "indicator")[0])
        rows, period = slice(row, row + 1), self.period_position or 0
        splitter = self.whole._splitter
        alone = replace(splitter, each_draw=splitter.can_invert(1))
        # Evidence is as `explanations` has it, but format 1 always took each draw's covariance.
        shared = alone if self.about.saved_format == 1 else splitter.for_all_providers
        evidence = self._closed(rows, *shared.evidence(rows, period))[0][0, own]
        pulls, errors = mean_and_error(alone.pull_draws(row, period, own))
        pulls[period, own] += evidence.sum() - pulls.sum()
        pairs = self._pairs(self.provider, thinned=False).mean(axis=0)
        correlation = correlation_matrices(pairs, len(self.strata))[own]
        cells = self.whole.point_rates(period="all" if self.about.times else None)
        cells = cells[cells[self.provider] == self.providers[row]].reset_index(drop=True)
        cells = cells.rename(columns={"mean": "shrunken"})
        return cells.filter(["period", "indicator"]).assign(
            correlation=np.outer(splitter.persistence[:, period].mean(axis=0), correlation).ravel(),
            pull=pulls.ravel(),
            mcse=errors.ravel(),
            evidence=evidence.ravel(),
            **cells[["events", "trials", "observed", "population", "shrunken"]],
        )

    @per_period
    def explanations(self) -> xr.Dataset:
        """Return the `evidence` of `explain` for every cell at once.

        Parameters
        ----------
        period
            The cells' period, by default the latest.

        Returns
        -------
        xarray.Dataset
            By provider and `indicator`, the rate that the move starts from (`start`) and ends at
            (`mean`). `evidence` adds up to the move over each `source` indicator, and with periods
            over each `source_period`. Where the source is the cell itself, it is the population's.

        Examples
        --------
        >>> counts, _ = bp.simulate.indicators(40, 3, seed=1)
        >>> roles = {"indicator": "indicator", "events": "events", "trials": "eligible"}
        >>> fit = bp.CompositeModel(counts, provider="facility", **roles).fit(seed=1)
        >>> fit.explanations()["evidence"].dims
        ('facility', 'indicator', 'source')
        """
        splitter = self.whole._splitter.for_all_providers
        terms, start = self._closed(slice(None), *splitter.all_evidence(self.period_position or 0))
        cell, names = (self.provider, "indicator"), self.strata.to_numpy()
        arrays: dict[str, Any] = {"start": (cell, start), "mean": (cell, self._grid("mean"))}
        arrays["evidence"] = ((*cell, "source_period", "source"), terms)
        labels = {self.provider: self.providers.to_numpy(), "indicator": names, "source": names}
        dataset = xr.Dataset(arrays, labels)
        if not self.about.times:
            return dataset.squeeze("source_period")
        return dataset.assign_coords(source_period=self.periods.to_numpy())
