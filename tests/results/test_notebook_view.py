from xml.etree import ElementTree

import pytest

import bayesprov as bp

HOSTILE = "<b id='x'>$1 & $2"


def parsed(thing):
    return ElementTree.fromstring(thing._repr_html_().replace(" open>", ' open="">'))


def text(thing):
    return " ".join(parsed(thing).itertext())


@pytest.fixture(scope="module")
def fit():
    visits, _ = bp.simulate.visits({HOSTILE: 40}, strata=[HOSTILE + "!", "b"], sd=0.5, seed=1)
    return bp.ProviderModel(visits, "outcome ~ x1", levels=HOSTILE, strata="stratum").fit(seed=1)


def test_users_text_stays_text(fit):
    for thing in (fit, fit.model):
        assert HOSTILE in text(thing)
        assert parsed(thing).find(".//b") is None
    assert HOSTILE + "!" in text(fit)


def test_a_fit_shows_its_tables_figures(fit):
    assert fit.convergence_sentence() in text(fit)
    for table in (fit.coefficients(), fit.correlations(), fit.variation().head(2)):
        for value in table[["mean", "lower", "upper"]].to_numpy().ravel():
            assert f"{value:#.3g}" in text(fit)


def test_a_model_shows_its_priors(fit):
    assert "LKJ(eta=3)" in text(fit.model.with_priors(bp.Priors(covariance=bp.LKJ(3))))


def test_an_unconverged_fit_says_so_and_folds_its_estimates(fit):
    with pytest.warns(bp.ConvergenceWarning):
        short = fit.model.fit(seed=1, draws=20)
    assert "NOT CONVERGED" in text(short)
    assert parsed(fit).findall("details[@open]")
    assert not parsed(short).findall("details[@open]")


@pytest.mark.parametrize("method", ["gee", "hierarchical"])
def test_long_tables_are_cut_and_say_so(method):
    stays, truth = bp.simulate.discharges(300, covariates=13, seed=1)
    formula = "readmitted ~ " + " + ".join(truth.coefficients.index)
    fit = bp.ReadmissionModel(stays, formula, patient="patient", method=method).fit(seed=1)
    assert "the first 12 of 14" in text(fit)
    assert ("SDs of the effects" in text(fit)) == (method == "hierarchical")


def test_a_composite_of_one_indicator_has_no_correlations():
    counts = bp.datasets.surgical().assign(kind="death")
    columns = {"indicator": "kind", "events": "deaths", "trials": "operations"}
    shown = text(bp.CompositeModel(counts, provider="hospital", **columns).fit(seed=1))
    assert "SDs of the effects" in shown
    assert "Correlations" not in shown
