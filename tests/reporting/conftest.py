from functools import cache

import pytest

import bayesprov as bp
from bayesprov.reporting.disclosure.published import publish


@pytest.fixture(scope="session")
def visits():
    sizes = {"hospital": 8, "doctor": 4}
    table, _ = bp.simulate.visits(sizes, 90, sd=0.6, intercept=-0.8, link="logit", seed=1)
    small = table["doctor"].isin(table["doctor"].unique()[::7])
    return table[~small | (table.groupby("doctor").cumcount() < 7)]


@pytest.fixture(scope="session")
def provider_fit(visits):
    options = {"levels": ["hospital", "doctor"], "strata": "stratum"}
    return bp.ProviderModel(visits, "outcome ~ x1", **options).fit(seed=1)


@pytest.fixture(scope="session")
def composite_fit():
    counts, _ = bp.simulate.indicators(60, 3, mean=-1.3, sd=0.6, correlation=0.8, seed=1)
    columns = {"provider": "facility", "indicator": "indicator", "events": "events"}
    return bp.CompositeModel(counts, **columns, trials="eligible").fit(seed=1)


@pytest.fixture(scope="session")
def stays():
    table, _ = bp.simulate.discharges(1500, covariates=[0.8, 0], intercept=-2, seed=1)
    return bp.split_patients(table, patient="patient", training=0.8, seed=1)


@pytest.fixture(scope="session")
def readmission_fit(stays):
    model = bp.ReadmissionModel(stays[0], "readmitted ~ x1 + x2", patient="patient", order="visit")
    return model.fit(seed=1)


@pytest.fixture(scope="session")
def view_of(stays):
    """Return a fit's view under a threshold, which keeps its tables for the next test."""

    @cache
    def view(fit, below=None):
        return publish(fit, below, validation=stays[1] if fit.about.discharges else None)

    return view
