import inspect
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesprov as bp
from bayesprov.cli import commands, tour
from bayesprov.reporting.tables import result_tables
from tests.saved_fits import stays

SURGICAL = 'provider in.csv --formula "deaths ~ 1" --level hospital --trials operations --seed 1'
COMPOSITE = "composite in.csv --provider facility --indicator indicator --events events "
COMPOSITE += "--trials eligible --seed 1 --out out"
READMISSION = 'readmission in.csv --formula "readmitted ~ x1 + ward" --patient patient '
READMISSION += "--order visit --seed 1 --out out"


@pytest.fixture(autouse=True)
def surgical(run):
    bp.datasets.surgical().to_csv("in.csv", index=False)


def assert_same_estimates(path, table):
    written = pd.read_csv(path)
    np.testing.assert_allclose(written[["mean", "lower"]], table[["mean", "lower"]], rtol=1e-6)


@pytest.mark.parametrize("words", [["--help"], ["provider", "--help"], ["--version"]])
def test_help_imports_nothing_slow(words):
    command = [sys.executable, "-X", "importtime", "-m", "bayesprov", *words]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "bayesprov" in done.stdout and "typer" in imported
    assert not imported & {"pymc", "matplotlib", "pandas", "numpy", "numba"}


@pytest.mark.parametrize("name", ["provider", "composite", "readmission"])
def test_every_option_of_a_model_has_a_flag(name):
    model = getattr(bp, f"{name.title()}Model")
    options = {*inspect.signature(model).parameters, *inspect.signature(model.fit).parameters}
    flags = set(inspect.signature(getattr(commands, name)).parameters)
    assert options - flags <= {"self", "data", "priors", "progress", "warn"}


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        (
            "provider --formula 'rate ~ 1' --level id --interval low high --link logit "
            "--percent rate --percent low --percent high --where kind=a --label name --noun home "
            "--not-shrunken",
            {"interval": ("low", "high"), "link": "logit", "percent": ["rate", "low", "high"]}
            | {"label": "name", "noun": "home", "shrunken": False},
        ),
        (
            "provider --formula 'count ~ 1' --level id --crossed kind "
            "--family negative_binomial --label id=name --attribute state",
            {"crossed": "kind", "family": "negative_binomial"}
            | {"label": {"id": "name"}, "attributes": ["state"]},
        ),
        (
            "composite --provider id --indicator kind --estimate rate --se error --link a=log "
            "--shrunken-for b --domain topic --min-indicators 2 --traits state",
            {"estimate": "rate", "se": "error", "link": {"a": "log"}, "shrunken": ["b"]}
            | {"domain": "topic", "min_indicators": 2, "traits": "state"},
        ),
    ],
)
def test_flags_become_pythons_arguments(run, monkeypatch, flags, arguments):
    rng, ids = np.random.default_rng(1), np.repeat(np.arange(20), 2)
    rate = rng.uniform(10, 30, 40)
    table = pd.DataFrame({"id": ids, "kind": ["a", "b"] * 20, "rate": rate, "error": 1.0})
    table = table.assign(low=rate - 2, high=rate + 2, count=rng.poisson(5, 40), topic=table["kind"])
    table.assign(name=[f"Home {n}" for n in ids], state=ids % 2).to_csv("in.csv", index=False)
    model = getattr(bp, f"{flags.split()[0].title()}Model")
    given, construct = {}, model.__init__

    def recording(self, *data, **keywords):
        given.update(keywords)
        construct(self, *data, **keywords)
        raise bp.DataError("Built.")

    monkeypatch.setattr(model, "__init__", recording)
    assert "Built." in run(f"{flags} in.csv --out out", 1).stderr
    assert {name: given[name] for name in arguments} == arguments
    assert ("shrunken" in given) == ("shrunken" in flags)


def test_provider_gives_what_python_gives(run):
    visits = bp.simulate.visits({"hospital": 8, "doctor": 5}, 40, sd=0.4, seed=1)[0]
    visits["hospital"] = visits["hospital"].str.replace("H", "00")
    visits["outcome"] += 1
    visits.loc[3, "x1"] = np.nan
    visits.to_csv("in.csv", sep="\t", decimal=",", na_rep="n.d.", index=False)
    result = run(
        'provider in.csv --formula "outcome ~ x1" --level hospital --level doctor --strata stratum '
        "--link probit --event 2 --missing drop --higher-is-better --fixed hospital --mundlak x1 "
        "--prior-intercept 2 --prior-coefficient x1=0.7 --prior-sd 0.5 --prior-covariance lkj:2 "
        "--sep tab --decimal , --na-value n.d. --chains 3 --seed 5 --out a/b --title 'Ward <7>' "
        "--draws 40",
        3,  # so few draws do not converge, but are the same draws
    )
    options = {"levels": ["hospital", "doctor"], "strata": "stratum", "link": "probit", "event": 2}
    options |= {"missing": "drop", "higher_is_better": True, "fixed": "hospital", "mundlak": ["x1"]}
    priors = bp.Priors(2, {"x1": 0.7}, 0.5, bp.LKJ(2))
    model = bp.ProviderModel(visits, "outcome ~ x1", priors=priors, **options)
    fit = model.fit(seed=5, chains=3, draws=40, warn=False)
    assert_same_estimates("a/b/rates.csv", fit.rates())
    assert_same_estimates("a/b/correlations.csv", fit.correlations())
    pd.testing.assert_frame_equal(bp.load("a/b/fit.nc").rates("hospital"), fit.rates("hospital"))
    assert "Ward &lt;7&gt;" in Path("a/b/report.html").read_text("utf-8")
    assert "Left out 1 of 1,600 rows" in result.stdout


def test_composite_gives_what_python_gives(run):
    counts = bp.simulate.indicators(40, 3, years=2, mean=-1.5, seed=1)[0]
    counts.to_csv("in.csv", index=False)
    assert "--where COLUMN=VALUE" in run(COMPOSITE, 1).stderr
    assert (
        "There is no indicator 'QI9'"
        in run(f"{COMPOSITE} --where year=2 --weights QI9=1", 1).stderr
    )
    run(f"{COMPOSITE} --where year=2 --higher-is-better-for QI02 --weights QI01=3 --weights QI02=1")
    columns = {"provider": "facility", "indicator": "indicator", "trials": "eligible"}
    model = bp.CompositeModel(
        counts[counts["year"] == 2], events="events", higher_is_better=["QI02"], **columns
    )
    assert_same_estimates("out/composite.csv", model.fit(seed=1).composite({"QI01": 3, "QI02": 1}))
    assert "Left out 120 rows, to keep those where year is 2." in bp.load("out/fit.nc").notes


def readmission_fit(table, **options):
    formula = "readmitted ~ x1 + ward"
    model = bp.ReadmissionModel(table, formula, patient="patient", order="visit", **options)
    return model.fit(seed=1)


def test_readmission_fits_everyone_and_scores_a_fit_that_has_not_seen_its_patients(run):
    stays().to_csv("in.csv", index=False)
    run(f"{READMISSION} --method cwgee --correlation 0.05")
    options = {"method": "cwgee", "correlation": 0.05}
    training, others = bp.split_patients(stays(), patient="patient", seed=1)
    performance = readmission_fit(training, **options).performance(others)
    assert_same_estimates(
        "out/coefficients.csv", readmission_fit(stays(), **options).coefficients()
    )
    assert_same_estimates("out/performance.csv", performance)
    page = Path("out/report.html").read_text("utf-8")
    assert "second fit was scored on them" in page and f"{performance['mean'][0]:.1%}" in page


def test_holdout_and_validation_score_the_fit_that_is_saved(run):
    table = stays()
    training, others = bp.split_patients(table, patient="patient", training=0.75, seed=1)
    performance = readmission_fit(training).performance(others)
    for name, rows in {"in": table, "training": training, "others": others}.items():
        rows.to_csv(f"{name}.csv", index=False)
    run(f"{READMISSION} --holdout 0.25")
    assert_same_estimates("out/performance.csv", performance)
    assert bp.load("out/fit.nc").about.rows == len(training)
    run(f"{READMISSION.replace('in.csv', 'training.csv')}2 --validation others.csv")
    assert_same_estimates("out2/performance.csv", performance)


def test_a_failed_scoring_keeps_the_fit_and_no_output_names_a_patient(run):
    table = stays()
    others = bp.split_patients(table[table["patient"] != "secret-P001"], patient="patient", seed=1)[
        1
    ]
    table.loc[others.index[0], "ward"] = "rare"
    table.to_csv("in.csv", index=False)
    result = run(f"{READMISSION} --method all --where patient!=secret-P001")
    assert "could not be scored" in result.stderr
    assert any("could not be scored" in note for note in bp.load("out/fit.nc").notes)
    assert not any(b"secret" in path.read_bytes() for path in Path("out").iterdir())


def test_a_fit_that_did_not_converge_keeps_its_output_and_exits_with_3(run):
    result = run(f"{SURGICAL} --draws 20 --out out --quiet", 3)
    assert result.stdout == "" and result.stderr.count("NOT CONVERGED") == 1
    assert not bp.load("out/fit.nc").converged
    run("report out --out again.html", 3)
    assert "converge" in Path("again.html").read_text("utf-8")


def test_a_fit_whose_report_fails_is_kept(run):
    message = run(f"{SURGICAL} --hide-counts-below 5000 --out out", 1).stderr
    (kept,) = Path().glob("*.nc")
    assert "lower --hide-counts-below" in message and str(kept) in message
    assert bp.load(kept).converged


def test_report_rebuilds_the_tables_and_can_hide_small_counts(run):
    run(f"{SURGICAL} --out out")
    Path("in.csv").unlink()
    fit, tables = (
        Path("out/fit.nc").read_bytes(),
        {p: p.read_bytes() for p in Path("out").glob("*.csv")},
    )
    assert "--overwrite" in run("report out/fit.nc", 1).stderr
    run("report out/fit.nc --out again")
    assert len(tables) > 5
    assert all(Path("again", path.name).read_bytes() == old for path, old in tables.items())
    assert Path("out/fit.nc").read_bytes() == fit
    run("report out --hide-counts-below 11 --overwrite")
    assert not pd.read_csv("out/rates.csv")["events"].between(1, 10).any()
    assert not list(Path("out").glob("*.nc")) and bp.load("out.fit.nc").converged
    run("report out --provider H")
    assert "counts under 11" in Path("out/sheet-H.html").read_text("utf-8")


def published(folder):
    files = [*Path(folder).glob("*.csv"), Path(folder, "report.html")]
    return {
        path.name: re.sub(r"Written \d+ \w+ \d+", "", path.read_text("utf-8")) for path in files
    }


def test_a_rebuild_hides_what_the_first_run_hid_unless_told_otherwise(run):
    def shows_small_counts(folder):
        return pd.read_csv(f"{folder}/rates.csv")["events"].between(1, 10).any()

    run(f"{SURGICAL} --hide-counts-below 11 --title 'Infant surgery' --out out")
    assert run("report out --out again").stderr == ""
    assert published("again") == published("out") and not shows_small_counts("again")
    run("report out --provider H")
    sheet = Path("out/sheet-H.html").read_text("utf-8")
    assert "counts under 11" in sheet and "<h1>Hospital H: deaths</h1>" in sheet
    assert result_tables(bp.load("out.fit.nc"))["rates"]["hidden"].any()
    run("report out --hide-counts-below 1 --title Internal --out all")
    page = published("all")["report.html"]
    assert shows_small_counts("all") and "counts under" not in page and "<h1>Internal" in page


def test_even_a_quiet_run_names_the_files_that_hide_nothing(run):
    result = run(f"{SURGICAL} --hide-counts-below 11 --out . --quiet")
    assert "it also has 'in.csv'." in result.stderr and result.stdout == ""
    assert not list(Path().rglob("*.nc"))


def test_a_rebuild_keeps_the_weights_unless_told_otherwise(run):
    bp.simulate.indicators(40, 3, mean=-1.5, seed=1)[0].to_csv("in.csv", index=False)
    run(f"{COMPOSITE} --weights QI01=3 --weights QI02=1")
    run("report out --out again")
    assert published("again") == published("out")
    run("report out --weights equal --out equal")
    assert_same_estimates("equal/composite.csv", bp.load("out/fit.nc").composite("equal"))


@pytest.mark.parametrize("flags", ["", "--holdout 0.4 --hide-counts-below 11"])
def test_a_rebuild_keeps_the_scores_unless_given_other_patients(run, flags):
    stays().to_csv("in.csv", index=False)
    run(f"{READMISSION} {flags}")
    first = published("out")
    run("report out --overwrite")
    assert "performance.csv" in first and published("out") == first
    stays(seed=2).to_csv("later.csv", index=False)
    run("report out --validation later.csv --out later")
    fit = bp.load("out.fit.nc" if flags else "out/fit.nc")
    assert_same_estimates("later/performance.csv", fit.performance("later.csv"))
    page = published("later")["report.html"]
    assert "nothing has checked" in page and "second fit" not in page


def test_the_report_says_that_the_validation_patients_were_fitted(run):
    stays().to_csv("in.csv", index=False)
    assert run(f"{READMISSION} --validation in.csv").stderr.count("flatters the model") == 1
    assert "flatters the model" in published("out")["report.html"]


def test_a_fit_whose_validation_file_fails_is_kept_with_its_threshold(run):
    stays().to_csv("in.csv", index=False)
    stays(seed=2).drop(columns="x1").to_csv("later.csv", index=False)
    run(f"{READMISSION} --validation later.csv --hide-counts-below 11", 1)
    (kept,) = Path().glob("*.nc")
    run(f"report {kept} --out out")
    assert "counts under 11" in published("out")["report.html"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (SURGICAL.replace("in.csv", "absent.csv"), "There is no file 'absent.csv'."),
        (SURGICAL.replace("deaths", "death"), "Did you mean 'deaths'?"),
        (SURGICAL.replace("--trials operations", ""), "--trials"),
        (f"{SURGICAL} --where hospital=Z", "--where finds no 'Z'"),
        (f"{SURGICAL} --where deaths", "--where takes COLUMN=VALUE"),
        (f"{SURGICAL} --dataset hrrp", "not an HRRP hospital file"),
        (f"{SURGICAL} --dataset hrrp --skiprows 0", "Leave out the reading flags"),
        (f"{SURGICAL} --encoding klingon", "klingon"),
        (f"{SURGICAL} --text ward", "There is no column 'ward'"),
        (f"{SURGICAL} --prior-sd -1", "positive"),
        (f"{SURGICAL} --prior-sd doctor=1", "matches nothing"),
        (f"{SURGICAL} --prior-sd 1 --prior-sd hospital=2", "once for all"),
        (f"{SURGICAL} --prior-covariance lkj", "takes uniform, lkj:2"),
        (f"{SURGICAL} --within state", "Add --attribute 'state'"),
        (f"{SURGICAL} --show-period 2019", "needs --period"),
        (f"{SURGICAL} --reference expected", "needs --expected"),
        (f"{SURGICAL} --weights equal", "for a composite"),
        (f"{SURGICAL} --cuts 0.5,0.2", "--cuts"),
        ("report in.csv", "not a fit saved by bayesprov"),
    ],
)
def test_bad_input_gives_one_message_and_writes_nothing(run, line, message):
    result = run(f"{line} --out new/out", 1)
    assert result.stderr.startswith("Error: ") and result.stderr.count("\n") == 1
    assert message in result.stderr
    assert [path.name for path in Path().iterdir()] == ["in.csv"]


@pytest.mark.parametrize(
    "line",
    [
        SURGICAL,
        f"{SURGICAL} --out out --link cloglog",
        f"{COMPOSITE} --prior-shwartz --prior-sd 1",
        f"{COMPOSITE} --higher-is-better --higher-is-better-for QI01",
        f"{READMISSION} --holdout 40",
    ],
)
def test_a_wrong_flag_exits_with_2(run, line):
    assert "Usage" in run(line, 2).stderr


def test_the_demo_recovers_the_truth_and_writes_three_reports(run, monkeypatch):
    monkeypatch.setitem(tour._LEVELS, "hospital", 10)
    lines = run("demo --out out").stdout.splitlines()
    _, truth, joint, lower, _, upper, stratified = next(
        line.split() for line in lines if line.startswith("  doctor ")
    )
    assert abs(float(joint) - float(truth)) < float(upper) - float(lower)  # four SDs
    assert float(stratified) < float(lower)
    assert (pd.read_csv("out/provider/rates.csv")["flag"] == "too few cases").mean() < 0.2
    for name in ("provider", "composite", "readmission"):
        assert bp.load(f"out/{name}/fit.nc").about.model == f"{name.title()}Model"
        assert Path("out", name, "report.html").is_file()
    assert "earlier results" in run("demo --out out", 1).stderr


def test_the_raw_and_the_resaved_hrrp_files_give_the_same_rates(run, real_file):
    flags = '--dataset hrrp --where state=AL --where condition=HF --formula "readmissions ~ 1" '
    flags += "--level hospital --trials discharges --expected expected --missing drop --seed 1"
    for name in ("hrrp_fy2017", "hrrp_fy2017_excel_resaved"):
        run(f"provider '{real_file(name)}' {flags} --out {name}")
    rates = Path("hrrp_fy2017/rates.csv").read_text("utf-8")
    assert "\n010001," in rates
    assert rates == Path("hrrp_fy2017_excel_resaved/rates.csv").read_text("utf-8")


def test_a_tilde_that_the_shell_left_means_home(run, monkeypatch, tmp_path):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "here" / "home"))
    run(f"{SURGICAL} --out=~/out")
    assert Path("home/out/report.html").is_file() and not Path("~").exists()
