"""Public files, as they are published, go to a report from the command line."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

import bayesprov as bp

CARDIAC = (
    "--formula '`Number of Deaths` ~ 1' --trials 'Number of Cases' --level 'Facility ID' "
    "--expected 'Expected Mortality Rate' --label 'Hospital Name' --where Procedure=CABG"
)
MORTALITY = (
    "--provider OSHPDID --indicator Procedure/Condition --events '# of Deaths' "
    "--trials '# of Cases' --label HOSPITAL"
)


def following_the_messages(run, line):
    """Add the first flag that each error advises until the command runs. Return those flags."""
    added = []
    while (result := run(f"{line} {' '.join(added)} --seed 1 --out out", None)).exit_code:
        advice = re.search(r"""--[\w-]+ (\w+|"[^"]*")""", result.stderr)
        assert advice and advice[0] not in added, result.stderr
        added.append(advice[0])
    return set(added)


def on(path):
    return shlex.quote(str(path))


def written(name):
    return pd.read_csv(f"out/{name}.csv", dtype={"Facility ID": str, "OSHPDID": str})


def page():
    return Path("out/report.html").read_text("utf-8")


def test_the_messages_lead_to_new_yorks_hospitals_over_ten_years(run, real_file):
    file = real_file("ny_cardiac_2008_2019")
    line = f"provider {on(file)} {CARDIAC} --period 'Year of Hospital Discharge'"
    assert following_the_messages(run, line) == {
        "--leading-zeros ignore",
        "--totals drop",
        '--percent "Expected Mortality Rate"',
    }
    published = pd.read_csv(file).query("Procedure == 'CABG' and `Facility ID` > 0")
    trends = written("trends")
    assert sorted(trends["Facility ID"].astype(int)) == sorted(set(published["Facility ID"]))
    assert len(trends) == 41 and trends["Hospital Name"].notna().all()
    latest = published[published["Year of Hospital Discharge"] == "2019"]
    assert written("rates")["events"].sum() == latest["Number of Deaths"].sum()
    assert "Albany Med" in page()


def test_the_messages_lead_to_californias_hospitals(run, real_file):
    file = real_file("ca_mortality_2010_2015")
    conditions = ["AMI", "Pneumonia"]
    where = " ".join(f"--where Procedure/Condition={name}" for name in conditions)
    line = f"composite {on(file)} {MORTALITY} {where} --where 'YEAR>2011' --where 'YEAR<2014'"
    assert following_the_messages(run, line) >= {"--totals drop", "--period YEAR"}
    published = pd.read_csv(file, encoding="cp1252", dtype={"OSHPDID": str})
    published = published.query("YEAR in [2012, 2013] and HOSPITAL != 'STATEWIDE'")
    ids = published.loc[published["Procedure/Condition"].isin(conditions), "OSHPDID"]
    assert set(written("composite")["OSHPDID"]) == set(ids)
    assert "STATEWIDE" not in set(written("composite")["HOSPITAL"])


def test_shmi_takes_one_command(run, real_file):
    file = real_file("nhs_shmi").with_name("nhs_shmi.csv")
    run(
        f"provider {on(file)} --formula 'OBSERVED ~ 1' --expected-events EXPECTED --seed 1 "
        "--level PROVIDER_CODE --label PROVIDER_NAME --noun trust --reference expected --out out"
    )
    rates, published = written("rates"), bp.read_table(file)
    columns = ["PROVIDER_CODE", "PROVIDER_NAME"]
    assert len(rates) == len(rates[columns].merge(published[columns])) == 118
    assert "AIREDALE" in page() and "118 trusts" in page()
    assert len(bp.read_table("out/tables.xlsx", sheet="rates")) == 118


@pytest.mark.parametrize(
    ("file", "flags"),
    [
        (
            "cms_infections_2019.zip",
            "--dataset infections --indicator infection --events observed "
            "--expected-events expected --impossible drop",
        ),
        (
            "hrrp_fy2025.csv.gz",
            "--dataset hrrp --indicator condition --events readmissions --trials discharges "
            "--expected expected",
        ),
    ],
)
def test_cms_files_bring_their_names_and_states(run, real_file, file, flags):
    file = real_file("any").with_name(file)
    where = "--where state=MN --where state=AZ --within state"
    run(f"composite {on(file)} {flags} {where} --provider hospital --seed 1 --out out")
    scores = written("composite")
    assert set(scores["state"]) == {"MN", "AZ"} and scores["name"].str.contains("MAYO").any()
    assert "MAYO" in page()
