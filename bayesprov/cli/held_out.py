"""Fit readmission risks, and score them on patients whom the fit has not seen."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from bayesprov.cli.analysis import Run, with_notes
from bayesprov.cli.source import read_source
from bayesprov.data.messages import counted, warn
from bayesprov.data.stays import complete_stays
from bayesprov.errors import DataError, DataWarning
from bayesprov.models.readmission import ReadmissionModel
from bayesprov.reporting.tables import result_tables
from bayesprov.results.readmission_fit import ReadmissionFit
from bayesprov.studies.split import split_patients

_USUAL_HOLDOUT = 0.4
_HEADLINES = {"auc": "AUC", "calibration_slope": "calibration slope"}


def fit_and_score(
    run: Run, options: dict[str, Any], holdout: float | None, validation: Path | None
) -> None:
    """Publish the fit of a `ReadmissionModel` with these `options`."""
    patient, others = options["patient"], None
    stays = run.read(ids=[patient], private=patient)
    if validation is not None:
        others, _ = read_source(replace(run.source, file=validation), [patient], patient)
        run.notes.append(f"Scored on {counted(len(others), 'row')} of {validation.name}.")
    elif holdout:
        stays, others, notes = _split(run, stays, options, holdout)
        run.notes += notes
        run.notes.append(f"Held out a random {holdout:.0%} of the patients ({len(others):,} rows).")
    fit = run.fit(ReadmissionModel(stays, **options, priors=run.priors))
    if holdout is not None or validation is not None:
        return run.publish(fit, validation=others)
    try:
        scores = _scores_of_a_second_fit(run, stays, options)
    except DataError as error:
        warn(f"The risks could not be scored on held-out patients. {_without_rows(error)}")
        return run.publish(fit)
    return run.publish(_with_scores(fit, scores["performance"]), scores)


def _split(
    run: Run, stays: pd.DataFrame, options: dict[str, Any], share: float
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    patient = options["patient"]
    stays, _, notes = complete_stays(stays, [patient], options["missing"])
    halves = split_patients(stays, patient=patient, training=1 - share, seed=run.sampling.seed)
    return *halves, notes


def _scores_of_a_second_fit(
    run: Run, stays: pd.DataFrame, options: dict[str, Any]
) -> dict[str, pd.DataFrame]:
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # the first fit gave them
        training, others, _ = _split(run, stays, options, _USUAL_HOLDOUT)
        fit = run.fit(ReadmissionModel(training, **options, priors=run.priors))
        if not fit.converged:
            raise DataError("The fit without them did not converge.")
        below = run.output.hide_counts_below
        tables = result_tables(fit, hide_counts_below=below, validation=others)
    return {name: tables[name] for name in ("performance", "calibration")}


def _without_rows(error: DataError) -> str:
    """Cut a message before the values and rows that it quotes, since it is saved with the fit."""
    return f"{str(error).partition(': ')[0].rstrip('.')}."


def _with_scores(fit: ReadmissionFit, performance: pd.DataFrame) -> ReadmissionFit:
    rows = performance.set_index("measure")
    figures = (
        "{} {mean:.2f} (95% interval {lower:.2f} to {upper:.2f})".format(label, **rows.loc[name])
        for name, label in _HEADLINES.items()
    )
    note = (
        f"Fitted again without a random {_USUAL_HOLDOUT:.0%} of the patients and scored on them, "
        f"the model has {' and '.join(figures)}."
    )
    return with_notes(fit, *fit.about.notes, note)
