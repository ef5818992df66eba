import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayesprov as bp
from bayesprov.reporting.disclosure.published import publish
from bayesprov.reporting.findings import findings, shared
from bayesprov.results.methods import methods


def said_of(fit, **options):
    return " ".join(findings(fit, **options))


def test_findings_agree_with_the_tables(provider_fit, view_of, visits):
    said = said_of(view_of(provider_fit))
    flags = provider_fit.rates("doctor", overall=True)["flag"].value_counts()
    assert f"{len(visits):,} cases across 8 hospitals and 32 doctors" in said
    assert f"was {visits['outcome'].mean():.1%}; lower is better" in said
    assert f"Of 32 doctors, {flags['better']} did clearly better" in said
    assert f"same hospital and {flags['worse']} clearly worse" in said
    gap = provider_fit.disparity("hospital").set_index("part")["mean"]["within"]
    size, way = re.search(r"([\d.]+) percentage points (\w+) for “male”", said).groups()
    assert float(size) * {"higher": 1, "lower": -1}[way] == pytest.approx(100 * gap, abs=0.05)


def test_those_who_stand_out_are_named_farthest_first(composite_fit):
    flags = composite_fit.flags()
    for flag, ascending in (("worse", False), ("better", True)):
        (said,) = (text for text in findings(composite_fit) if text.startswith(f"Clearly {flag}"))
        ids = flags.query("flag == @flag").sort_values("ratio", ascending=ascending)["facility"]
        assert re.findall(r"F\d+", said) == ids[:10].tolist()


def test_every_level_is_told_how_sure_it_is(provider_fit, view_of):
    said = said_of(view_of(provider_fit))
    for level in provider_fit.about.levels:
        reliable = provider_fit.reliability(level, overall=True)["reliability"] >= 0.7
        assert f"{reliable.sum() or 'None'} of {len(reliable)} {level}s ha" in said


@pytest.mark.parametrize(
    ("signs", "said"),
    [
        ([1, 1, -1], "2 of the 3 pairs of groups clearly rise and fall together, and 1 goes opp"),
        ([1, -1, -1], "1 of the 3 pairs of groups clearly rises and falls together, and 2 go opp"),
        ([-1, 0, 0], "none of the 3 pairs of groups clearly rises and falls together, and 1 goes"),
    ],
)
def test_verbs_agree_with_their_counts(composite_fit, signs, said):
    view, mean = publish(composite_fit), 0.5 * np.array(signs)
    table = view.correlations().assign(mean=mean, lower=mean - 0.1, upper=mean + 0.1)
    vars(view)["correlations"] = lambda: table.assign(mostly_prior=False)
    assert said in shared.correlations(view, "facility", "groups")


def test_the_event_is_named_wherever_the_outcome_is(visits, tmp_path):
    table = visits.assign(y=np.where(visits["outcome"] == 1, "dead", "alive"))
    fit = bp.ProviderModel(table, "y ~ 1", levels="hospital", event="alive").fit(seed=1)
    assert f"rate of “y = alive” was {1 - visits['outcome'].mean():.1%}" in said_of(fit)
    assert "y = alive" in methods(fit)
    sheet = bp.report(fit, tmp_path / "sheet.html", provider="H1").read_text(encoding="utf-8")
    assert "y = alive" in re.search("<h1>.*</h1>", sheet)[0]
    assert "“y”" not in sheet


@pytest.mark.parametrize("years", [(2014, 2015), ("AMI FY2014", "AMI FY2015")])
def test_strata_that_are_years_get_no_pooled_verdict(years):
    counts = pd.DataFrame({"unit": [*"ABCDEF"] * 2, "year": np.repeat(years, 6), "n": 2000})
    counts["y"] = [20, 400, 390, 410, 405, 395, 290, 200, 190, 210, 205, 195]
    fit = bp.ProviderModel(counts, "y ~ 1", levels="unit", strata="year", trials="n").fit(seed=1)
    assert fit.rates(overall=True)["flag"][0] == "better"
    said = said_of(fit)
    assert f"In “{years[1]}”, of 6 units" in said
    assert "Clearly worse: unit A." in said
    assert not re.search(r"Of 6 units|Clearly better: units? A", said)
    assert "period=" in said


def test_findings_give_the_true_factor(readmission_fit):
    ratio = np.exp(readmission_fit.draws("coefficient")[:, 0].mean())
    assert f"“x1” multiplies the odds by {ratio:.2f}" in said_of(readmission_fit)


def test_a_category_is_set_against_its_reference_and_counts_as_one_variable(stays):
    table = stays[0].assign(band=pd.cut(stays[0]["x1"], [-9, -0.5, 0.5, 9], labels=[*"abc"]))
    said = said_of(bp.ReadmissionModel(table, "readmitted ~ band", patient="patient").fit(seed=1))
    assert "from 1 variable, as 2 odds ratios" in said
    assert re.search(r"With “band = c”, the odds are [^“]* times those with “a”", said)


@pytest.mark.parametrize("terms", ["x1 + I(x1 ** 2)", "x1 * x2"])
def test_findings_give_no_factor_for_a_column_that_is_in_several_terms(stays, terms):
    fit = bp.ReadmissionModel(stays[0], f"readmitted ~ {terms}", patient="patient").fit(seed=1)
    assert "multiplies the odds" not in said_of(fit)


@pytest.mark.parametrize("name", ["provider_fit", "composite_fit", "readmission_fit"])
def test_the_methods_state_what_the_fit_records(request, name):
    fit = request.getfixturevalue(name)
    text, about = methods(fit), fit.about
    for fact in (*about.priors.values(), *fit.notes, f"seed {about.seed}", bp.__version__):
        assert fact in text
    assert ("The reference was" in text) == (name != "readmission_fit")
    failed = replace(about, diagnosis=replace(about.diagnosis, divergent_share=0.2))
    assert "DID NOT CONVERGE" in methods(replace(fit, about=failed))


def test_published_methods_have_no_small_count(readmission_fit):
    about = replace(readmission_fit.about, notes=("Left out 3 later discharges.",))
    assert (
        "under 11 later discharges" in publish(replace(readmission_fit, about=about), 11).methods()
    )


def test_a_warning_about_the_data_reaches_the_report(visits, tmp_path):
    with pytest.warns(bp.DataWarning, match="collinear"):
        model = bp.ProviderModel(visits, "outcome ~ x1 + I(2 * x1)", levels="hospital")
    fit = model.fit(seed=1, draws=50, warn=False)
    assert "are collinear" in bp.report(fit, tmp_path / "r.html").read_text(encoding="utf-8")


def test_results_that_allow_for_no_risk_say_so(provider_fit, composite_fit, view_of):
    assert "not adjusted" not in said_of(view_of(provider_fit))
    assert "3 indicators are not adjusted for how ill" in said_of(view_of(composite_fit))
