"""Fit readmission risks, and score them on patients whom the fit has not seen."""

import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from bayesprov.cli.analysis import Run, with_notes
from bayesprov.cli.source import read_source
from bayesprov.data.messages import counted, warn
from bayesprov.data.stays import complete_stays
from bayesprov.errors import DataError, DataWarning
from bayesprov.models.readmission import ReadmissionModel
from bayesprov.results.performance import Validation
from bayesprov.results.readmission_fit import ReadmissionFit
from bayesprov.studies.split import split_patients

_USUAL_HOLDOUT = 0.4


def fit_and_score(
    run: Run, options: dict[str, Any], holdout: float | None, validation: Path | None
) -> None:
    """Publish the fit of a `ReadmissionModel` with these `options`."""
    patient, others = options["patient"], None
    stays = run.read(ids=[patient], private=patient)
    if validation is not None:
        others, _ = read_source(replace(run.source, file=validation), [patient], patient)
        run.notes.append(f"The validation data are from {validation.name}.")
    elif holdout:
        stays, others, notes = _split(run, stays, options, holdout)
        held = f"a random {holdout:.0%} of the patients, with {counted(len(others), 'row')}"
        run.notes += [*notes, f"Left out {held}, to validate the fit on them."]
    fit = run.fit(ReadmissionModel(stays, **options, priors=run.priors))
    if holdout is None and validation is None:
        try:
            fit, others = _scored_by_a_second_fit(fit, run, stays, options)
        except DataError as error:
            warn(f"The risks could not be scored on held-out patients. {_without_rows(error)}")
    run.publish(fit, validation=others)


@dataclass(frozen=True, eq=False, repr=False)
class _FitOfEveryone(ReadmissionFit):
    """It has no unseen patients, so its scores are those of a `second` fit that has some."""

    second: ReadmissionFit = field(kw_only=True)

    def validation(self, *arguments: Any, **options: Any) -> Validation:
        return self.second.validation(*arguments, **options)


def _split(
    run: Run, stays: pd.DataFrame, options: dict[str, Any], share: float
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    patient = options["patient"]
    stays, _, notes = complete_stays(stays, [patient], options["missing"])
    halves = split_patients(stays, patient=patient, training=1 - share, seed=run.sampling.seed)
    return *halves, notes


def _scored_by_a_second_fit(
    fit: ReadmissionFit, run: Run, stays: pd.DataFrame, options: dict[str, Any]
) -> tuple[ReadmissionFit, pd.DataFrame]:
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # the first fit gave them
        training, others, _ = _split(run, stays, options, _USUAL_HOLDOUT)
        second = run.fit(ReadmissionModel(training, **options, priors=run.priors))
        if not second.converged:
            raise DataError("The fit without them did not converge.")
        auc = second.performance(others).set_index("measure").loc["auc", "mean"]
    note = (
        f"To validate it, the model was fitted again without a random {_USUAL_HOLDOUT:.0%} of the "
        f"patients, and that second fit was scored on them (AUC {auc:.2f})."
    )
    everyone = _FitOfEveryone(fit.idata, fit.about, fit.model, second=second)
    return with_notes(everyone, *fit.about.notes, note), others


def _without_rows(error: DataError) -> str:
    """Cut a message before the values and rows that it quotes, since it is saved with the fit."""
    return f"{str(error).partition(': ')[0].rstrip('.')}."
