"""Short fits of every shape, and their report cards worked out the slow and obvious way."""

import json
import warnings
from functools import cache

import numpy as np
import xarray as xr
from scipy.optimize import brentq

import bayesprov as bp
from bayesprov.results.provider.kept_draws import DRAWS_GROUP
from tests import cases

_NODES = np.linspace(-7, 7, 141)
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


def _with_traits():
    rows = cases.patients(units=(7, 3), per_cell=5)
    rows["beds"] = 100 + 30 * (rows["hospital"] * 5 % 7)
    return rows.assign(years=rows["doctor"] * 7 % 11)


def _hidden_counts():
    table = cases.counts(strata=3, facilities=12, trials=60)
    table["risk"] = np.random.default_rng(0).uniform(0.05, 0.3, len(table))
    table.loc[table["facility"] == 4, ["events", "eligible"]] = 0
    table["events"] = table["events"].mask(table["events"].between(1, 4))
    return table.drop(index=[1, 20])


def _patients(link, strata, units, **options):
    rows = cases.patients(link, strata, units, per_cell=2).sample(frac=1, random_state=0)
    options |= {"levels": cases.level_names(units), "strata": "group", "link": link}
    return rows, "y ~ age + urgent", options


_COUNTS = {"levels": "facility", "strata": "indicator", "trials": "eligible", "expected": "risk"}
_NESTED = {"levels": ["hospital", "doctor"], "strata": "group"}
SHAPES = {
    "logit": lambda: _patients("logit", 2, (6, 3)),
    "probit": lambda: _patients("probit", 3, (3, 2, 3)),
    "identity": lambda: _patients("identity", 2, (6, 3)),
    "fixed": lambda: _patients("probit", 1, (6, 3), fixed="hospital"),
    "counts": lambda: (_hidden_counts(), "events ~ 1", _COUNTS | {"suppressed_below": 5}),
    "traits": lambda: (
        _with_traits(),
        "y ~ age + urgent",
        _NESTED | {"traits": "log(beds) + years", "mundlak": ["age"], "higher_is_better": True},
    ),
}


def short_fit(model, draws=50, seed=1):
    with warnings.catch_warnings(action="ignore", category=bp.ConvergenceWarning):
        return model.fit(seed=seed, chains=2, draws=draws, progress=False)


@cache
def fit_of(shape, draws=50):
    data, formula, options = SHAPES[shape]()
    return short_fit(bp.ProviderModel(data, formula, **options), draws)


def as_loaded(fit, folder):
    """Return the fit as it comes back from a file: no model, and options that went through JSON."""
    tree = fit.idata.copy()
    tree[DRAWS_GROUP] = fit.provider_draws()
    tree.to_netcdf(folder / "fit.nc", engine="h5netcdf")
    about = type(fit.about).from_json(json.loads(json.dumps(fit.about.to_json())))
    return type(fit)(xr.load_datatree(folder / "fit.nc", engine="h5netcdf"), about)


class BruteForce:
    """Holds a value for every draw and row. Results are draws by units by strata."""

    def __init__(self, fit):
        self.fit, self.design = fit, fit.model.encoded.design
        design, self.link = self.design, cases.INVERSE_LINK[fit.about.link]
        self.stratum, self.trials = design.stratum, design.trials
        self.unit = [design.unit_at(depth) for depth in range(len(design.levels))]
        self.intercept = fit.draws("intercept", thinned=True)
        self.patient = self.intercept[:, self.stratum] + design.offset
        if design.terms:
            coefficient = fit.draws("coefficient", thinned=True)
            self.patient = self.patient + coefficient @ design.covariates.T
        self.target, self.effect = [], []
        for level, unit in zip(design.levels, self.unit, strict=True):
            target = np.zeros((len(self.intercept), level.size))
            for term in fit.about.options["trait_terms"].get(level.name, ()):
                at = design.terms.index(term)
                values = np.bincount(unit, design.covariates[:, at]) / np.bincount(unit)
                target += np.outer(coefficient[:, at], values - values.mean())
            self.patient = self.patient - target[:, unit]
            self.target.append(target)
            self.effect.append(fit.draws(f"effect_{level.name}") + target[..., None])
        self.fixed_average = np.zeros(self.intercept.shape)
        if fit.about.fixed:
            self.fixed_average = np.transpose([self.balance(s) for s in range(len(design.strata))])

    def balance(self, stratum):
        """Return each draw's fixed effect at which expected events equal predicted ones."""
        weights, shifts = self.trials * (self.stratum == stratum), []
        spread = self.average_shifts(0, stratum)
        for patient, rates, nodes in zip(
            self.patient, self.link(self.predictor), spread, strict=True
        ):
            arguments = (patient[:, None] + nodes, weights, rates @ weights)
            shifts.append(brentq(self.surplus, -200, 200, arguments))
        return shifts

    def surplus(self, shift, predictors, weights, predicted):
        return self.link(predictors + shift) @ _WEIGHTS @ weights - predicted

    def shift(self, levels, row, stratum):
        """Sum the effects of the first so many levels for the providers of a row."""
        shifts = [self.effect[d][:, self.unit[d][row], stratum] for d in range(levels)]
        return sum(shifts, np.zeros(len(self.intercept)))[:, None]

    @property
    def predictor(self):
        rows = enumerate(self.stratum)
        return self.patient + np.hstack([self.shift(len(self.unit), *row) for row in rows])

    def average_shifts(self, depth, stratum):
        mean, variance = np.zeros((2, len(self.intercept)))
        mean += 0 if depth else self.fixed_average[:, stratum]
        for below in range(depth + 1, len(self.unit)):
            target = self.target[below][:, self.unit[below]]
            centre = np.average(target, 1, self.trials)
            sd = self.fit.draws(f"sd_{self.design.levels[below].name}", thinned=True)[:, stratum]
            mean += centre
            variance += sd**2 + np.average((target - centre[:, None]) ** 2, 1, self.trials)
        return mean[:, None] + np.outer(np.sqrt(variance), _NODES)

    def average_rate(self, predictor, depth, stratum):
        shifts = self.average_shifts(depth, stratum)
        return self.link(predictor[..., None] + shifts[:, None]) @ _WEIGHTS

    def own_rate(self, patients, weights, depth, unit, stratum):
        """Send these patients to the unit's innermost providers, as its own patients go."""
        mine = self.unit[depth] == unit
        for caseload in (self.trials * (self.stratum == stratum), self.trials, np.ones(len(mine))):
            if caseload[mine].any():
                break
        rows = np.flatnonzero(mine)
        shifts = [self.shift(len(self.unit), row, stratum) for row in rows]
        rates = [np.average(self.link(patients + shift), 1, weights) for shift in shifts]
        return np.average(rates, 0, caseload[rows])

    def _by_cell(self, depth, rates_of):
        units, strata = range(self.design.levels[depth].size), range(len(self.design.strata))
        return np.array([[rates_of(u, s) for s in strata] for u in units]).transpose(2, 3, 0, 1)

    def direct(self, depth):
        """Return the providers' rates on the population, and an average provider's."""

        def rates(unit, stratum):
            patients, weights = (
                a[..., self.stratum == stratum] for a in (self.patient, self.trials)
            )
            outer = self.shift(depth, np.argmax(self.unit[depth] == unit), stratum)
            average = np.average(self.average_rate(patients + outer, depth, stratum), 1, weights)
            return self.own_rate(patients, weights, depth, unit, stratum), average

        return self._by_cell(depth, rates)

    def events(self, depth):
        """Return the predicted and the expected events."""
        fitted = self.link(self.predictor)

        def events(unit, stratum):
            rows = (self.unit[depth] == unit) & (self.stratum == stratum)
            outer = self.shift(depth, np.argmax(self.unit[depth] == unit), stratum)
            average = self.average_rate(self.patient[:, rows] + outer, depth, stratum)
            return fitted[:, rows] @ self.trials[rows], average @ self.trials[rows]

        return self._by_cell(depth, events)

    def cases(self, depth):
        cases = np.zeros((self.design.levels[depth].size, len(self.design.strata)))
        np.add.at(cases, (self.unit[depth], self.stratum), self.trials)
        return cases

    def rates(self, depth, method, overall):
        """Return the provider's rate and an average one's, on the patients that the method uses."""
        direct, cases, events = self.direct(depth), self.cases(depth), self.events(depth)
        if overall:
            direct = np.average(direct, 3, cases.sum(axis=0), keepdims=True)
            cases, events = cases.sum(1, keepdims=True), events.sum(3, keepdims=True)
        own = (cases > 0) & (method == "indirect")
        return np.where(own, events / np.maximum(cases, 1), direct)

    def completed(self):
        from scipy.stats import binom

        outcome, rate = self.design.outcome.copy(), self.link(self.predictor)
        for row in np.flatnonzero(self.design.censored):
            counts = np.arange(outcome[row], self.design.outcome_upper[row] + 1)
            masses = binom.pmf(counts, self.trials[row], rate[:, [row]])
            outcome[row] = np.mean(masses @ counts / masses.sum(axis=1))
        return outcome


def levels_of(*shapes):
    """Return (shape, depth) for each level of each shape."""
    depths = {"probit": 3, "counts": 1}
    return [(shape, d) for shape in shapes or SHAPES for d in range(depths.get(shape, 2))]
