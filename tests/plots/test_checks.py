"""Each figure that takes a table draws its own, and refuses every other."""

import pytest

import bayesprov as bp
from bayesprov.results.odds_ratios import odds_ratios
from tests.report_cards import fit_of

FIGURES = {
    "odds_ratios": bp.plots.odds_ratios,
    "calibration": bp.plots.calibration,
    "overall_rates": lambda table: bp.plots.standing(table, 0, "hospital", "Rate"),
    "attenuation": bp.plots.attenuation,
    "simulation": bp.plots.simulation,
    "stratified_effects": bp.plots.stratum_against_stratum,
}


@pytest.fixture(scope="module")
def tables():
    fit = fit_of("logit")
    coefficients = fit.coefficients()
    return {
        "fit": fit,
        "odds_ratios": odds_ratios(fit),
        "calibration": fit.calibration(),
        "overall_rates": fit.rates("hospital", overall=True),
        "coefficients": coefficients,
        "positive coefficients": coefficients.assign(mean=0.5, lower=0.2, upper=0.8),
        "coefficients without SDs": coefficients.drop(columns="sd").assign(lower=-1.0),
        "no rows": odds_ratios(fit).head(0),
        "correlations": fit.correlations(),
        **{name: getattr(fit, name)("hospital") for name in ("rates", "effects", "ranks")},
    }


@pytest.mark.parametrize("figure", FIGURES)
def test_only_the_right_table_is_drawn(tables, figure):
    for name, table in tables.items():
        if name == figure:
            assert FIGURES[figure](table).axes
        else:
            with pytest.raises(bp.DataError, match="Pass the table from"):
                FIGURES[figure](table)
