"""Short fits of every shape, and their report cards worked out the slow and obvious way."""

from dataclasses import replace
from functools import cache, cached_property

import numpy as np
from scipy import stats
from scipy.optimize.elementwise import find_root
from scipy.special import expit, ndtr

import bayesprov as bp
from bayesprov.results.posterior import assemble
from bayesprov.results.provider.fit import ProviderFit
from bayesprov.sampling.draws import Draws
from tests import cases

_NODES = np.linspace(-12, 12, 121)
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()
_INVERSE_LINK = {"logit": expit, "probit": ndtr, "identity": lambda x: x, "log": np.exp}


def _with_traits():
    rows = cases.patients(units=(7, 3), per_cell=5)
    rows["beds"] = 100 + 30 * (rows["hospital"] * 5 % 7)
    return rows.assign(years=rows["doctor"] * 7 % 11, state=rows["hospital"] % 2)


def _hidden_counts():
    table = cases.counts(strata=3, facilities=12, trials=60)
    table["risk"] = np.random.default_rng(0).uniform(0.05, 0.3, len(table))
    table.loc[table["facility"] == 4, ["events", "eligible"]] = 0
    table["events"] = table["events"].mask(table["events"].between(1, 4))
    return table.drop(index=[1, 20]).assign(state=table["facility"] % 3)


def _patients(link, strata, units, **options):
    rows = cases.patients(link, strata, units, per_cell=2).sample(frac=1, random_state=0)
    options |= {"levels": cases.level_names(units), "strata": "group", "link": link}
    return rows, "y ~ age + urgent", options


_COUNTS = {"levels": "facility", "strata": "indicator", "trials": "eligible", "expected": "risk"}
_NESTED = {"levels": ["hospital", "doctor"], "strata": "group"}
_TRAITS = {"traits": "log(beds) + years", "mundlak": ["age"], "higher_is_better": True}
_STATES = {"attributes": ["state"]}
SHAPES = {
    "logit": lambda: _patients("logit", 2, (6, 3)),
    "identity": lambda: _patients("identity", 2, (6, 3)),
    "fixed": lambda: _patients("probit", 1, (6, 3), fixed="hospital"),
    "counts": lambda: (_hidden_counts(), "events ~ 1", _COUNTS | _STATES | {"suppressed_below": 5}),
    "traits": lambda: (_with_traits(), "y ~ age + urgent", _NESTED | _TRAITS | _STATES),
}


def _visits(levels, simulated, **options):
    rows, _ = bp.simulate.visits(levels, 6, sd=0.4, seed=0, **simulated)
    rows["days"] = 0.1 + np.abs(rows["x1"])
    return rows, "outcome ~ x1", {"levels": list(levels), "strata": "stratum"} | options


def _estimates(link):
    rows, formula, options = _visits(_WARDS, {"link": "identity"}, link=link, se="days")
    rows["outcome"] = _INVERSE_LINK[link](rows["outcome"] / 2)
    return rows.assign(days=rows["days"] / 10), formula, options


def _against_expected():
    rows, _, options = _visits({"hospital": 9}, {"family": "poisson"}, expected_events="days")
    cells = rows.groupby(["hospital", "stratum"], as_index=False)[["outcome", "days"]].sum()
    return cells[1:], "outcome ~ 1", options


_WARDS, _SURGEONS = {"hospital": 4, "ward": 2}, {"crossed": {"surgeon": 9}, "roaming": 0.7}
# These get made-up draws, which the tables must serve as well as any, and which cost no sampling.
DRAWN_SHAPES = {
    "exposure": lambda: _visits(_WARDS, {"family": "poisson"}, exposure="days"),
    "expected events": _against_expected,
    "stays": lambda: _visits(_WARDS, {"family": "negative_binomial"}, family="negative_binomial"),
    "estimates": lambda: _estimates("logit"),
    "crossed": lambda: _visits(_WARDS, _SURGEONS, crossed="surgeon"),
    # Three regions leave the SDs so loose that a chain reaches rates which round to 1.
    "probit": lambda: _patients("probit", 3, (3, 2, 3)),
    "far tail": lambda: _patients("probit", 2, (4, 2)),
}


def drawn_fit(model, intercept=-0.5, draws=50):
    design, rng = model.encoded.design, np.random.default_rng(0)

    def around(mean, sd, *shape):
        return rng.normal(mean, sd, (2, draws, *shape))

    strata, effects = len(design.strata), {}
    population = {"intercept": around(intercept, 0.1, *design.shape)}
    if design.terms:
        population["coefficient"] = around(0.4, 0.05, len(design.terms)) / design.covariates.std(0)
        population["intercept"] -= (population["coefficient"] @ design.covariates.mean(0)).reshape(
            2, draws, *[1] * len(design.shape)
        )
    if name := model.about.family.dispersion_name:
        population[name] = around(2, 0.1)
    for level in design.levels:
        shape = (*design.shape[:-1], level.size, strata)
        effects[f"effect_{level.name}"] = np.float32(around(rng.normal(0, 0.4, shape), 0.2, *shape))
        population[f"sd_{level.name}"] = around(0.45, 0.05, strata)
        if strata > 1:
            population[f"correlation_{level.name}"] = around(0.3, 0.05, strata * (strata - 1) // 2)
        if design.periods:
            population[f"persistence_{level.name}"] = around(0.8, 0.02)
    about = replace(model.about, seed=1, diagnosis=fit_of("logit").about.diagnosis)
    return ProviderFit(assemble(design, Draws(population, effects, 1, None), {}), about, model)


def short_fit(model, draws=50, seed=1):
    return model.fit(seed=seed, chains=2, draws=draws, progress=False, warn=False)


@cache
def fit_of(shape, draws=50):
    data, formula, options = (SHAPES | DRAWN_SHAPES)[shape]()
    model = bp.ProviderModel(data, formula, **options)
    if shape in DRAWN_SHAPES:
        return drawn_fit(model, -11 if shape == "far tail" else -0.5, draws)
    return short_fit(model, draws)


def as_loaded(fit, folder):
    fit.save(folder / "fit.nc")
    return bp.load(folder / "fit.nc")


class BruteForce:
    """Holds a value for every draw and row. Results are draws by units by strata."""

    def __init__(self, fit, design=None):
        self.fit, self.design = fit, fit.model.encoded.design if design is None else design
        design, self.link = self.design, _INVERSE_LINK[fit.about.family.link]
        self.stratum, self.trials = design.stratum, design.trials
        self.unit = [level.unit for level in design.levels]
        if design.error.any():  # a cell's estimates count by their precisions
            cell, precision = self.unit[-1] * len(design.strata) + self.stratum, design.error**-2
            self.trials = precision * np.bincount(cell)[cell] / np.bincount(cell, precision)[cell]
        self.intercept = fit.draws("intercept", thinned=True)
        self.patient = self.intercept[:, self.stratum] + design.offset
        if design.terms:
            coefficient = fit.draws("coefficient", thinned=True)
            self.patient = self.patient + coefficient @ design.covariates.T
        self.target, self.effect, self._references = [], [], {}
        for level, unit in zip(design.levels, self.unit, strict=True):
            target = np.zeros((len(self.intercept), level.size))
            for term in level.trait_terms:
                at = design.terms.index(term)
                values = np.bincount(unit, design.covariates[:, at]) / np.bincount(unit)
                target += np.outer(coefficient[:, at], values - values.mean())
            self.patient = self.patient - target[:, unit]
            self.target.append(target)
            self.effect.append(fit.draws(f"effect_{level.name}") + target[..., None])

    def shift(self, levels, rows, stratum):
        """Sum the effects of the first so many levels for the providers of some rows."""
        shifts = [self.effect[d][:, self.unit[d][rows], stratum] for d in range(levels)]
        return sum(shifts, np.zeros((len(self.intercept), len(rows))))

    @cached_property
    def predictor(self):
        return self.patient + self.shift(len(self.unit), np.arange(len(self.trials)), self.stratum)

    def average_rate(self, predictor, depth, stratum, draws=slice(None)):
        """Return the rate at a unit whose inner effects vary as they do for a random patient."""
        mean, variance = np.zeros((2, len(self.intercept)))
        for below in range(depth + 1, len(self.unit)):
            target = self.target[below][:, self.unit[below]]
            centre = np.average(target, 1, self.trials)
            sd = self.fit.draws(f"sd_{self.design.levels[below].name}", thinned=True)[:, stratum]
            mean += centre
            variance += sd**2 + np.average((target - centre[:, None]) ** 2, 1, self.trials)
        if not variance.any():
            return self.link(predictor)
        shifts = mean[:, None] + np.outer(np.sqrt(variance), _NODES)
        return self.link(predictor[..., None] + shifts[draws, None]) @ _WEIGHTS

    def reference(self, depth, stratum, reference, peers=None):
        """Return the reference's effect by draw, among all units or those that `peers` lists."""
        level = self.design.levels[depth]
        if reference != "patients" and not level.fixed:
            effects = self.effect[depth][:, list(peers or ()), stratum]
            return effects.mean(axis=1) if peers else np.zeros(len(effects))
        if (key := (depth, stratum, peers)) not in self._references:
            among = np.isin(self.unit[depth], peers or range(level.size))
            rows = np.flatnonzero(among & (self.stratum == stratum))
            base = self.patient[:, rows] + self.shift(depth, rows, stratum)
            predicted = self.link(self.predictor[:, rows]) @ self.trials[rows]

            def surplus(effect, draws):
                rates = self.average_rate(base[draws] + effect[:, None], depth, stratum, draws)
                return rates @ self.trials[rows] - predicted[draws]

            options = {"args": (np.arange(len(base)),), "tolerances": {"xatol": 1e-10}}
            self._references[key] = find_root(surplus, (-30, 30), **options).x
        return self._references[key]

    def caseload(self, depth, unit, stratum):
        """Return a row of each of the unit's innermost providers, and their shares of its cases."""
        mine = self.unit[depth] == unit
        for sizes in (self.trials * (self.stratum == stratum), self.trials, np.ones(len(mine))):
            if sizes[mine].any():
                break
        paths = np.transpose(self.unit)[mine]
        _, first, path = np.unique(paths, axis=0, return_index=True, return_inverse=True)
        return np.flatnonzero(mine)[first], np.bincount(path, sizes[mine]) / sizes[mine].sum()

    def own_rate(self, patients, weights, depth, unit, stratum):
        """Send these patients to the unit's innermost providers, as its own patients go."""
        rows, shares = self.caseload(depth, unit, stratum)
        shifts = self.shift(len(self.unit), rows, stratum)
        return np.average(self.link(patients[:, None] + shifts[..., None]), 2, weights) @ shares

    def _by_cell(self, depth, reference, groups, rates_of):
        def cell(unit, stratum):
            peers = None if groups is None else tuple(np.flatnonzero(groups == groups[unit]))
            return rates_of(
                unit, stratum, self.reference(depth, stratum, reference, peers)[:, None]
            )

        units, strata = range(self.design.levels[depth].size), range(len(self.design.strata))
        return np.array([[cell(u, s) for s in strata] for u in units]).transpose(2, 3, 0, 1)

    def direct(self, depth, reference="patients", groups=None):
        """Return the providers' rates on the population, and the reference's."""

        def rates(unit, stratum, effect):
            among = self.stratum == stratum
            patients, weights = self.patient[:, among], self.trials[among]
            rows, shares = self.caseload(depth, unit, stratum)
            if not self.design.levels[depth].crossed:
                rows, shares = rows[:1], [1]  # all lie within the same outer units
            average = sum(
                share * self.average_rate(patients + effect + outer[:, None], depth, stratum)
                for share, outer in zip(shares, self.shift(depth, rows, stratum).T, strict=True)
            )
            if reference == "expected":
                average[:] = self.link(self.design.offset[among])
            own = self.own_rate(patients, weights, depth, unit, stratum)
            return own, np.average(average, 1, weights)

        return self._by_cell(depth, reference, groups, rates)

    def events(self, depth, reference="patients", groups=None):
        """Return the predicted and the expected events."""

        def events(unit, stratum, effect):
            rows = np.flatnonzero((self.unit[depth] == unit) & (self.stratum == stratum))
            predictor = self.patient[:, rows] + self.shift(depth, rows, stratum) + effect
            average = self.average_rate(predictor, depth, stratum)
            if reference == "expected":
                average[:] = self.link(self.design.offset[rows])
            return np.array([self.link(self.predictor[:, rows]), average]) @ self.trials[rows]

        return self._by_cell(depth, reference, groups, events)

    def cases(self, depth):
        cases = np.zeros((self.design.levels[depth].size, len(self.design.strata)))
        np.add.at(cases, (self.unit[depth], self.stratum), self.trials)
        return cases

    @cache  # noqa: B019
    def _both(self, depth, reference, groups):
        groups = None if groups is None else np.array(groups)
        return self.direct(depth, reference, groups), self.events(depth, reference, groups)

    def rates(self, depth, method, overall, reference="patients", groups=None):
        """Return the provider's rate and the reference's, on the patients that the method uses."""
        (direct, events), cases = self._both(depth, reference, groups), self.cases(depth)
        if overall:
            direct = np.average(direct, 3, cases.sum(axis=0), keepdims=True)
            cases, events = cases.sum(1, keepdims=True), events.sum(3, keepdims=True)
        own = (cases > 0) & (method == "indirect")
        return np.where(own, events / np.where(cases > 0, cases, 1), direct)

    def completed(self):
        outcome, rate = self.design.outcome.copy(), self.link(self.predictor)
        for row in np.flatnonzero(self.design.censored):
            counts = np.arange(outcome[row], self.design.outcome_upper[row] + 1)
            masses = stats.binom.pmf(counts, self.trials[row], rate[:, [row]])
            outcome[row] = np.mean(masses @ counts / masses.sum(axis=1))
        return outcome


@cache
def brute_force(shape):
    return BruteForce(fit_of(shape))


def levels_of(*shapes):
    """Return (shape, depth) for each level of each shape."""
    depths = {"probit": 3, "crossed": 3, "counts": 1, "expected events": 1}
    return [
        (shape, d) for shape in shapes or SHAPES | DRAWN_SHAPES for d in range(depths.get(shape, 2))
    ]
