import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesprov as bp
from bayesprov.readmission.clock import end_of_record

START = pd.Timestamp("2024-01-01")
COLUMNS = {"patient": "id", "admitted": "in", "discharged": "out"}


def records(*rows, **more):
    """Rows of (patient, hour admitted, hour discharged)."""
    frame = pd.DataFrame(rows, columns=["id", "in", "out"])
    times = {
        name: START + frame[name].astype(float) * pd.Timedelta(hours=1) for name in ("in", "out")
    }
    return frame.assign(**times, **more)


def build(frame, **options):
    return bp.build_cohort(frame, **COLUMNS, **{"follow_up_until": "2030-01-01"} | options)


def removed(cohort):
    return dict(zip(cohort.exclusions["rule"], cohort.exclusions["removed"], strict=True))


@pytest.mark.parametrize(
    ("gap", "expected"), [(0, [0]), (8, [0]), (8.1, [1, 0]), (720, [1, 0]), (720.1, [0, 0])]
)
def test_both_limits_are_inclusive(gap, expected):
    cohort = build(records(("a", 0, 24), ("a", 24 + gap, 900)))
    assert cohort.discharges["readmitted"].tolist() == expected


def test_a_transfer_is_discharged_by_the_last_hospital():
    frame = records(
        ("a", 0, 48), ("a", 48, 456), ("a", 1100, 1210),
        hospital=["H1", "H2", "H3"], moved=[1, 0, 0], source=["home", "H1", "home"],
        age=[64, 65, 65],
    )  # fmt: skip
    table = build(frame, transferred="moved", age="age", at_admission="SOURCE").discharges
    expected = frame.loc[1].to_dict() | {"in": START, "source": "home", "age": 64}
    assert table.loc[0].to_dict() == expected | {"visit": 1, "prior_stays": 0, "readmitted": 1}


@pytest.mark.parametrize("gap", [-1, 1 / 60, 48])
@pytest.mark.parametrize("how", [{"died": "dead"}, {"died": "dead", "death_date": "death"}])
def test_a_death_in_any_record_ends_the_history(gap, how):
    frame = records(
        ("a", 1, 25), ("a", 100, 130), ("a", 130 + gap, 200), dead=[0, 1, 0], death="2024-01-06"
    )
    cohort = build(frame, **how)
    assert cohort.discharges[["out", "readmitted"]].to_numpy().tolist() == [[frame["out"][0], 1]]
    assert removed(cohort)["After the patient's death"] == removed(cohort)["Died in hospital"] == 1


def test_an_admission_after_a_death_at_home_is_no_readmission():
    frame = records(("a", 1, 25), ("a", 200, 210), ("b", 1, 25), death=["2024-01-05", None, None])
    cohort = build(frame, death_date="death")
    assert cohort.discharges["id"].tolist() == ["b"]
    assert removed(cohort)["Died outside hospital within 30 days"] == 1


@pytest.mark.parametrize("zone", ["", "-08:00", "US/Pacific"])
def test_times_beside_dates_give_the_result_of_dates_alone(zone):
    frame = pd.DataFrame(
        [
            ("same day", "2024-01-01 09:00", "2024-01-05"),
            ("same day", "2024-01-05 21:00", "2024-01-05"),
            ("day 30", "2024-01-01 09:00", "2024-01-05"),
            ("day 30", "2024-02-04 21:00", "2024-02-06"),
        ],
        columns=["id", "in", "out"],
    )
    named = "/" in zone
    frame["in"] = pd.to_datetime(frame["in"]).dt.tz_localize(zone) if named else frame["in"] + zone
    cohort = build(frame)
    outcomes = cohort.discharges[["id", "readmitted"]].to_numpy().tolist()
    assert outcomes == [["day 30", 1], ["day 30", 0], ["same day", 0]]
    assert "date alone" in repr(cohort)


def test_times_with_offsets_are_compared_in_elapsed_time():
    times = {
        "in": ["2024-03-01 09:00-08:00", "2024-03-10 07:30-07:00"],
        "out": ["2024-03-09 23:00-08:00", "2024-03-12 10:00-07:00"],
    }
    assert build(pd.DataFrame({"id": 1, **times})).discharges["readmitted"].tolist() == [0]


def test_one_hospital_without_times_of_day_puts_all_on_dates():
    timed = [(f"t{at}", 1, 30 + at / 60) for at in range(200)]
    dated = [row for at in range(20) for row in ((f"d{at}", 1, 48), (f"d{at}", 62, 96))]
    assert build(records(*timed, *dated)).discharges["readmitted"].sum() == 0
    assert build(records(*timed, *dated[:2])).discharges["readmitted"].sum() == 1


def a_year(size, seed):
    hours = np.random.default_rng(seed).uniform(0, 365 * 24, size).round()
    return records(*[(at, hour, hour + 50) for at, hour in enumerate(hours)])


@pytest.mark.parametrize("strays", [["2042-03-01"], ["2025-02-01"], ["2042-03-01"] * 40])
def test_stray_admissions_do_not_extend_the_follow_up(strays):
    frame = a_year(1000, 1)
    extra = pd.DataFrame({"id": -1 - np.arange(len(strays)), "in": pd.to_datetime(strays)})
    last = frame["in"].max()
    with pytest.raises(bp.DataError, match=f"thin out after {last:%Y-%m}.*follow_up_until="):
        bp.build_cohort(pd.concat([frame, extra]), **COLUMNS)
    cohort = bp.build_cohort(frame, **COLUMNS)
    assert len(cohort.discharges) == (frame["out"] + pd.Timedelta(days=30) <= last).sum()
    assert f"{last:%Y-%m-%d}" in cohort.notes[0]


@pytest.mark.parametrize("size", [10, 100, 20_000])
def test_ordinary_admissions_show_their_own_end(size):
    """Weekdays only, with a winter peak, ending on any day of the week."""
    rng, refused = np.random.default_rng(size), 0
    for days in range(300, 400):
        day = np.arange(days)
        rate = (day % 7 < 5) * (1 + 0.25 * np.cos(day / 58))
        try:
            end_of_record(rng.choice(day, size, p=rate / rate.sum()) * 86_400.0)
        except bp.DataError:
            refused += 1
    assert refused <= 4


def test_day_numbers_with_an_origin_for_each_patient(tmp_path):
    frame = pd.DataFrame(
        {"id": list("aabb"), "in": [10, 40, 300, 345], "out": [12, 45, 320, 350], "end": 365}
    )
    frame[["in", "out", "end"]] += np.array([[17_000], [17_000], [900], [900]])
    frame.to_csv(path := tmp_path / "stays.csv", index=False)
    cohort = build(path, follow_up_until="end")
    assert cohort.discharges["readmitted"].tolist() == [1, 0, 1]
    assert removed(cohort)["Followed for under 30 days"] == 1
    assert len(build(frame, follow_up_until=17_050).discharges) == 3
    with pytest.raises(bp.DataError, match="own origin"):
        build(frame, follow_up_until=None)
    with pytest.raises(bp.DataError, match="all as day numbers"):
        build(frame, follow_up_until="2024-12-31")


def test_dates_written_as_numbers_are_not_day_numbers():
    frame = pd.DataFrame({"id": 1, "in": [20240125, 20240205], "out": [20240131, 20240207]})
    assert build(frame).discharges["readmitted"].tolist() == [1, 0]


def test_inconsistent_stays_are_set_aside_and_still_are_readmissions():
    frame = records(
        *[
            ("overlap", *times)
            for times in ((1, 9), (100, 300), (120, 130), (200, 210), (400, 410))
        ],
        *[("reversed", *times) for times in ((1, 9), (100, 50))],
        *[("unended", *times) for times in ((1, None), (100, 110))],
    )
    with pytest.raises(bp.DataError, match='inconsistent="drop"'):
        build(frame)
    cohort = build(frame, inconsistent="drop")
    assert cohort.discharges[["id", "readmitted"]].to_numpy().tolist() == [
        ["overlap", 1], ["overlap", 0], ["reversed", 1], ["unended", 0],
    ]  # fmt: skip
    assert removed(cohort)["Overlapping or reversed"] == 5


def brute_force(rows, dated, until):
    """Walk through each patient's records, which are dicts in order, with times in hours."""
    cut = (lambda hour: hour // 24 * 24) if dated else (lambda hour: hour)
    found = []
    for patient in sorted({row["id"] for row in rows}):
        stays = []
        for row in (row for row in rows if row["id"] == patient):
            start, end = cut(row["in"]), cut(row["out"])
            if not stays or start - stays[-1]["end"] > 8:
                stays.append({"start": start, "end": start, "out": False})
            stay = stays[-1]
            stay["out"] |= end < start or start < stay["end"] or row["flagged"] or row["dead"]
            stay |= {"end": max(stay["end"], start, end), "hospital": row["hospital"]}
            if row["dead"]:
                break
        for at, stay in enumerate(stays):
            if not stay["out"] and stay["end"] + 720 <= cut(until[patient]):
                back = any(later["start"] - stay["end"] <= 720 for later in stays[at + 1 :])
                found.append([patient, stay["hospital"], at, int(back)])
    return found


RARELY = st.sampled_from([False] * 5 + [True])


@settings(max_examples=120)
@given(
    st.lists(
        st.tuples(
            st.sampled_from("abc"),
            st.sampled_from([-30, 0, 8, 9, 20, 300, 720, 721, 740]),
            st.sampled_from([-30, 25, 31, 100, 100]),
            RARELY,
            RARELY,
        ),
        max_size=14,
    ),
    st.sampled_from(["times", "dated discharges", "day numbers"]),
    st.integers(800, 4000),
    st.randoms(use_true_random=False),
)
def test_agrees_with_brute_force_in_any_row_order(stays, form, horizon, random):
    rows, previous = [], dict.fromkeys("abcd", (-24, 1))
    for at, (patient, gap, length, flagged, dead) in enumerate([*stays, ("d", 0, 30, 0, 0)]):
        start = max(previous[patient][1] + gap, previous[patient][0] + 24)
        previous[patient] = start, start + length
        row = {"id": patient, "in": start, "out": start + length, "hospital": at}
        rows.append(row | {"flagged": bool(flagged), "dead": bool(dead)})
    until = {patient: horizon + 100 * at for at, patient in enumerate("abcd")}
    expected = brute_force(rows, form != "times", until)

    random.shuffle(rows)
    frame = pd.DataFrame(rows).assign(until=lambda table: table["id"].map(until))
    origin = frame["id"].map({patient: random.randrange(20_000) for patient in "abcd"})
    for name in ("in", "out", "until"):
        times = START + frame[name].astype(float) * pd.Timedelta(hours=1)
        frame[name] = frame[name] // 24 + origin if form == "day numbers" else times
    if form == "dated discharges":
        frame["out"] = frame["out"].dt.strftime("%Y-%m-%d")
    options = {"exclude": {"Flagged": "flagged"}, "died": "dead", "inconsistent": "drop"}
    cohort = build(frame, follow_up_until="until", **options)
    columns = ["id", "hospital", "prior_stays", "readmitted"]
    assert cohort.discharges[columns].to_numpy().tolist() == expected
    left = len(rows) - cohort.exclusions["removed"].cumsum()
    assert left.tolist() == cohort.exclusions["remaining"].tolist()
    assert left.iloc[-1] == len(expected)


def test_each_stay_counts_under_the_first_rule_that_removes_it():
    frame = records(
        *[(name, 0, 24) for name in "abcdefg"],
        age=[17, 50, 30, 80, None, 60, 18],
        moved=["yes", "yes", "no", "no", "no", "no", "no"],
        ward=["", "", "obstetric", "", "", "", ""],
        dead=[0, 0, 0, 1, 0, 0, 0],
        sodium=[1, 1, 1, 1, 1, None, 1],
    )
    options = {"transferred": "moved", "obstetric": frame["ward"] == "obstetric", "died": "dead"}
    cohort = build(frame, age="age", required="sodium", **options)
    assert cohort.exclusions["removed"].tolist() == [0, 0, 1, 1, 1, 1, 2, 0]
    assert cohort.discharges["id"].tolist() == ["g"]
    assert "Under 18" in repr(cohort)


def test_death_in_the_readmission_keeps_the_index_stay_and_death_at_home_does_not():
    frame = records(
        ("ward", 0, 24),
        ("ward", 100, 130),
        ("home", 0, 24),
        ("later", 0, 24),
        death=[None, "2024-01-06", "2024-02-01", "2024-02-02"],
    )
    cohort = build(frame, death_date="death")
    assert cohort.discharges[["id", "readmitted"]].to_numpy().tolist() == [
        ["later", 0],
        ["ward", 1],
    ]
    assert removed(cohort)["Died in hospital"] == 1
    assert removed(cohort)["Died outside hospital within 30 days"] == 1


def test_short_follow_up_removes_readmitted_stays_too():
    frame = records(("a", 0, 24), ("b", 900, 910), ("b", 1000, None))
    cohort = bp.build_cohort(frame, **COLUMNS)
    assert cohort.discharges["id"].tolist() == ["a"]
    assert (
        removed(cohort)["Still in hospital"] == removed(cohort)["Followed for under 30 days"] == 1
    )
    assert build(frame).discharges["readmitted"].tolist() == [0, 1]


def test_windows_and_planned_admissions_are_adjustable():
    frame = records(("a", 0, 24), ("a", 26, 48), ("a", 300, 310), planned=[0, 1, 0])
    assert build(frame, merge_hours=None, within_days=7).discharges["readmitted"].tolist() == [
        1,
        0,
        0,
    ]
    assert build(frame, merge_hours=1, planned="planned").discharges["readmitted"].tolist() == [
        0,
        1,
        0,
    ]


def test_a_file_gives_the_same_cohort_and_the_frame_is_untouched(tmp_path):
    frame = records(("007", 0, 24), ("007", 100, 130), ("008", 110, 120))
    before = frame.copy()
    frame.to_csv(tmp_path / "stays.csv", index=False)
    columns = ["id", "visit", "readmitted"]
    from_file = build(tmp_path / "stays.csv").discharges[columns]
    pd.testing.assert_frame_equal(from_file, build(frame).discharges[columns])
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (records(("a", 24, 0)), {}, "'out' is before 'in' in 1 row"),
        (records(("a", 0, 50), ("a", 40, 60)), {}, "overlapping stays.*'a'"),
        (records(("a", 0, 50), ("a", 0, 50)), {}, "overlapping"),
        (records(("a", 0, None), ("a", 40, 60)), {}, "overlapping"),
        (records(("a", 0, 5), ("b", None, 5)), {}, "'in' is missing"),
        (records(("007", 0, 5), ("7", 50, 55)), {}, "leading zeros in 1 row: '7'"),
        (records(("a", 0, 5), readmitted=1), {}, "Rename 'readmitted'"),
        (records(("a", 0, 5), how="home"), {"died": "how"}, "not 0/1"),
        (records(("a", 0, 5)), {"died": np.zeros(2)}, "a value for each row"),
        (records(("a", 0, 5)), {"within_days": -1}, "within_days"),
        (records(("a", 0, 5)), {"follow_up_until": None}, "too few admissions"),
        (records(("a", 0, 5)), {"follow_up_until": "2024-01-09"}, "No index discharge is left"),
        (records(("a", 0, 5)), {"follow_up_until": "end"}, "no column 'end'"),
        (records(("a", 0, 5)), {"follow_up_until": 365}, "times as dates"),
        (records(("a", 0, 5), end=None), {"follow_up_until": "end"}, "'end' is missing"),
        (records(("a", 0, 5)), {"inconsistent": "keep"}, "must be one of"),
        (records(("a", 99, 120), death="2024-01-02"), {"death_date": "death"}, "first admission"),
    ],
)
def test_bad_input_is_named(frame, options, message):
    with pytest.raises(bp.DataError, match=message):
        build(frame, **options)
