import html
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import bayesprov as bp
from bayesprov.reporting.findings import findings
from bayesprov.reporting.html import page


@pytest.fixture
def figures(monkeypatch):
    """Collect the figures in place of drawing them, which is most of a report's time."""
    drawn = []

    def collect(figure, caption, *_, **__):
        drawn.append(figure)
        return page.Picture("", 0, caption)

    monkeypatch.setattr(page.Picture, "of", collect)
    return drawn


@pytest.fixture
def text_of(tmp_path, figures):
    def write(fit, **options):
        path = bp.report(fit, tmp_path / "report.html", overwrite=True, **options)
        text = re.sub(r"Written \d+ \w+ \d+", "", path.read_text(encoding="utf-8"))
        assert not re.search(r"\bnan\b|<NA>|\bNone\b(?! of)", html.unescape(text))
        return html.unescape(text)

    return write


@pytest.mark.parametrize("name", ["provider_fit", "composite_fit", "readmission_fit"])
def test_a_loaded_fit_gives_the_same_page(request, name, text_of, stays, tmp_path):
    fit = request.getfixturevalue(name)
    options = {"validation": stays[1]} if name == "readmission_fit" else {}
    options["hide_counts_below"] = 11
    fit.save(tmp_path / "fit.nc")
    text = text_of(fit, **options)
    assert text == text_of(bp.load(tmp_path / "fit.nc"), **options)
    for said in (*findings(fit, **options), *fit.about.priors.values(), fit.convergence_sentence()):
        assert said in text


def test_a_fit_that_did_not_converge_says_so_first(visits, text_of):
    with pytest.warns(bp.ConvergenceWarning):
        fit = bp.ProviderModel(visits, "outcome ~ 1", levels="hospital").fit(seed=1, draws=20)
    assert findings(fit)[0].startswith("This fit did not converge")
    for text in (text_of(fit), text_of(fit, provider=visits["hospital"].iloc[0])):
        assert re.search(r"<body>\s*<p [^>]*>This fit did not converge", text)
        assert "<title>NOT CONVERGED" in text


def test_a_sheet_names_no_other_provider(provider_fit, composite_fit, text_of):
    units = provider_fit.units()
    hospital, doctor = units.iloc[5]
    own = units[units["hospital"] == hospital]

    def named(text):
        return set(re.findall(r"\b[HDF]\d+\b", text))

    assert named(text_of(provider_fit, provider=hospital)) == {hospital, *own["doctor"]}
    text = text_of(provider_fit, provider=doctor)
    assert named(text) == {hospital, doctor}
    assert text == text_of(provider_fit, provider=(hospital, doctor))
    assert f"is {provider_fit.rates(overall=True)['mean'][5]:.1%} (95% interval" in text
    assert named(text_of(composite_fit, provider="F00007", hide_counts_below=11)) == {"F00007"}


def test_figures_draw_no_hidden_count(provider_fit, composite_fit, text_of, figures):
    def drawn(fit, values, **options):
        figures.clear()
        text_of(fit, **options)
        lines = [line for figure in figures for axes in figure.axes for line in axes.lines]
        return np.isin(values, np.concatenate([line.get_xydata().ravel() for line in lines]))

    funnel = provider_fit.funnel(overall=True).query("0 < events < 11")
    cells = composite_fit.rates()
    rates = cells["observed"].drop_duplicates(keep=False)[cells["events"].between(1, 10)]
    for fit, values in ((provider_fit, funnel["observed_ratio"]), (composite_fit, rates)):
        assert drawn(fit, values).any()
        assert not drawn(fit, values, hide_counts_below=11).any()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "options",
    [
        {"levels": "hospital", "link": "identity", "strata": "stratum"},
        {"levels": ["hospital", "doctor"], "fixed": "hospital", "higher_is_better": True},
        {"levels": "hospital", "fixed": "hospital"},
        {"levels": ["state", "hospital", "number"], "strata": "four", "mundlak": True},
    ],
    ids=str,
)
def test_every_shape_of_provider_model(visits, text_of, options):
    table = visits.assign(state=visits["hospital"] > "H4", four=np.arange(len(visits)) % 4)
    table["number"] = table["doctor"].factorize()[0] % 4
    fit = bp.ProviderModel(table, "outcome ~ x1", **options).fit(seed=1, draws=100, chains=2)
    assert "Who stands out" in text_of(fit, hide_counts_below=11)
    assert "In figures" in text_of(fit, provider=tuple(fit.units().iloc[0]), hide_counts_below=11)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("facilities", "indicators"), [(2, 2), (3, 1), (12, 13)])
def test_every_shape_of_composite(text_of, facilities, indicators):
    counts, _ = bp.simulate.indicators(facilities, indicators, seed=1)
    counts["events"] = counts["events"].mask(counts["events"].between(1, 4))
    counts.loc[counts["facility"] == "F00002", ["events", "eligible"]] = 0
    columns = {"provider": "facility", "indicator": "indicator", "events": "events"}
    model = bp.CompositeModel(
        counts, **columns, trials="eligible", suppressed_below=5, higher_is_better=["QI01"]
    )
    fit = model.fit(seed=1, draws=100, chains=2)
    assert "The score" in text_of(fit, hide_counts_below=11, weights="facility-opportunity")
    assert "so it has no score" in text_of(fit, provider="F00002")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("method", "terms"), [("first", "1"), ("hierarchical", "x1 + band")])
def test_other_readmission_methods(stays, text_of, method, terms):
    train, others = (part.assign(band=np.where(part["x1"] > 0.5, "b", "a")) for part in stays)
    options = {"patient": "patient", "order": "visit", "method": method}
    fit = bp.ReadmissionModel(train, f"readmitted ~ {terms}", **options).fit(seed=1, draws=50)
    assert "Guessing gives 50%" in text_of(fit, validation=others)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("provider_fit", {"provider": "H99"}, "no hospital or doctor 'H99'"),
        ("provider_fit", {"provider": ("H1", "D1", "x")}, "at most one id"),
        ("provider_fit", {"weights": "equal"}, "CompositeModel"),
        ("provider_fit", {"hide_counts_below": True}, "whole number"),
        ("composite_fit", {"weights": "heavy"}, "must be one of"),
        ("composite_fit", {"validation": pd.DataFrame()}, "ReadmissionModel"),
        ("readmission_fit", {"provider": "H1"}, "no providers"),
        ("visits", {}, "not DataFrame"),
    ],
)
def test_bad_options_leave_no_file(request, tmp_path, name, options, message):
    with pytest.raises(bp.DataError, match=message):
        bp.report(request.getfixturevalue(name), tmp_path / "report.html", **options)
    assert not list(tmp_path.iterdir())


def test_strata_that_are_years_give_no_pooled_verdict(text_of):
    counts, _ = bp.simulate.indicators(12, 1, years=[2018, 2019], mean=-1, seed=1)
    own = counts["facility"] == "F00001"
    counts.loc[own, ["events", "eligible"]] = np.array([[200, 20_000], [300, 500]])
    roles = {"levels": "facility", "strata": "year", "trials": "eligible"}
    fit = bp.ProviderModel(counts, "events ~ 1", **roles).fit(seed=1, draws=100, warn=False)
    assert fit.rates(overall=True)["flag"][0] == "better"
    sheet = text_of(fit, provider="F00001")
    assert "In “2019”, this facility is clearly worse" in sheet and "clearly better" not in sheet
    assert "12 facilities, in 2019" in text_of(fit)


def test_a_crossed_surgeon_has_a_sheet_of_its_own(text_of):
    table, _ = bp.simulate.visits(
        {"hospital": 5}, 200, crossed={"surgeon": 12}, link="logit", seed=1
    )
    model = bp.ProviderModel(table, "outcome ~ 1", levels="hospital", crossed="surgeon")
    fit = model.fit(seed=1, draws=60, chains=2, warn=False)
    row = fit.rates("surgeon").iloc[3]
    text = text_of(fit, provider=row["surgeon"])
    assert set(re.findall(r"\b[HS]\d+\b", text)) == {row["surgeon"]}
    assert f"is {row['mean']:.1%} (95% interval" in text and "at the same hospital" in text


def test_every_page_says_how_to_read_it(composite_fit, stays, text_of):
    assert "<dt>Nontypical</dt>" in text_of(composite_fit)
    train = stays[0].assign(band=np.where(stays[0]["x1"] > 0.5, "b", "a"))
    model = bp.ReadmissionModel(train, "readmitted ~ band", patient="patient", order="visit")
    text = text_of(model.fit(seed=1, draws=50, warn=False))
    assert "How to read this" in text
    assert re.search(r'band = b</td>.*<td class="label">a</td>', text)


def test_an_earlier_report_is_kept(readmission_fit, tmp_path):
    (path := tmp_path / "report.html").write_text("earlier")
    with pytest.raises(bp.DataError, match="already exists"):
        bp.report(readmission_fit, path)
    assert path.read_text() == "earlier"


def test_prose_and_figures_name_providers_for_what_their_ids_identify(visits, text_of, figures):
    ids = {"hospital": "Hospital ID", "doctor": "doctor_code", "facility": "Facility ID"}
    levels = ["Hospital ID", "doctor_code"]
    table, counts = visits.rename(columns=ids), bp.simulate.indicators(20, 3, seed=1)[0]
    fit = bp.ProviderModel(table, "outcome ~ x1", levels=levels, strata="stratum").fit(seed=1)
    columns = {"provider": "Facility ID", "indicator": "indicator", "events": "events"}
    homes = bp.CompositeModel(counts.rename(columns=ids), **columns, trials="eligible")
    homes = homes.fit(seed=1)
    pages = [text_of(fit), text_of(fit, provider="D02"), text_of(homes)]
    pages.append(text_of(homes, provider="F00002"))
    figures += [bp.plots.caterpillar(fit, level, "direct") for level in levels]
    figures += [bp.plots.ranks(fit), bp.plots.effect_by_volume(fit)]
    figures += [bp.plots.correlation_posteriors(fit, "doctor_code")]
    figures += [bp.plots.pulls(homes, "F00002", "QI01")]
    figures += [bp.plots.attenuation(bp.compare_stratified(fit, seed=1))]
    figures += [bp.plots.stratum_against_stratum(bp.stratified_effects(fit))]
    said = [label.get_text() for figure in figures for label in figure.findobj(Text)]
    said += [text for page in pages for _, text in re.findall(r"<(p|h\d)>(.*?)</\1>", page)]
    assert "each hospital, from best to worst" in map(str.lower, said)
    prose = [text for text in said if "The priors, by parameter" not in text]  # those bear the name
    assert [text for text in prose if re.search(" ID|_code", text)] == []
