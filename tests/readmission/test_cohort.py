import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesprov as bp

START = pd.Timestamp("2024-01-01")
COLUMNS = {"patient": "id", "admitted": "in", "discharged": "out"}


def records(*rows, **more):
    """Rows of (patient, hour admitted, hour discharged)."""
    frame = pd.DataFrame(rows, columns=["id", "in", "out"])
    times = {name: START + pd.to_timedelta(frame[name], unit="h") for name in ("in", "out")}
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


def test_a_merged_stay_starts_with_its_first_record_and_ends_with_its_last():
    frame = records(("a", 0, 24), ("a", 26, 500), ("a", 1200, 1210), ward=["x", "y", "z"])
    table = build(frame, transferred=[True, False, False]).discharges
    assert table["ward"].tolist() == ["x", "z"]
    assert table["out"].tolist() == frame["out"][1:].tolist()
    assert table["readmitted"].tolist() == [1, 0]


@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), st.sampled_from([0, 8, 9, 300, 720, 721]), st.booleans()),
        min_size=1,
        max_size=15,
    ),
    st.randoms(use_true_random=False),
)
def test_agrees_with_a_plain_loop_in_any_row_order(stays, random):
    clock, rows, merged = dict.fromkeys("abcd", 0), [], {name: [] for name in "abcd"}
    for patient, gap, flagged in [*stays, ("d", 0, False)]:
        start = clock[patient] + gap
        clock[patient] = start + 30
        rows.append((patient, start, start + 30, flagged))
        if merged[patient] and gap <= 8:
            merged[patient][-1]["flagged"] |= flagged
        else:
            merged[patient].append({"gap": gap, "flagged": flagged})
    expected = [
        [patient, at, int(at + 1 < len(own) and own[at + 1]["gap"] <= 720)]
        for patient, own in merged.items()
        for at, stay in enumerate(own)
        if not stay["flagged"]
    ]
    random.shuffle(rows)
    frame = records(*(row[:3] for row in rows), flagged=[row[3] for row in rows])
    cohort = build(frame, exclude={"Flagged": "flagged"})
    assert cohort.discharges[["id", "prior_stays", "readmitted"]].to_numpy().tolist() == expected
    assert cohort.exclusions["removed"].sum() == len(rows) - len(expected)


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
    frame = records(("007", 0, 24), ("007", 100, 130), ("7", 110, 120))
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
        (records(("a", 0, 5), readmitted=1), {}, "Rename 'readmitted'"),
        (records(("a", 0, 5), how="home"), {"died": "how"}, "not 0/1"),
        (records(("a", 0, 5)), {"died": np.zeros(2)}, "a value for each row"),
        (records(("a", 0, 5)), {"within_days": -1}, "within_days"),
        (records(("a", 0, 5)), {"follow_up_until": None}, "No index discharge is left"),
        (records(("a", 99, 120), death="2024-01-02"), {"death_date": "death"}, "last admission"),
    ],
)
def test_bad_input_is_named(frame, options, message):
    with pytest.raises(bp.DataError, match=message):
        build(frame, **options)
