"""Fit readmission risks, and score them on patients whom the fit has not seen."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from bayesprov.cli.analysis import Run
from bayesprov.cli.folder import FIT
from bayesprov.cli.model_flags import ReadmissionFlags
from bayesprov.cli.publishing import remembering, with_notes
from bayesprov.cli.source import read_source
from bayesprov.cli.values import arguments, columns_named
from bayesprov.errors import DataError, DataWarning
from bayesprov.messages import counted, warn
from bayesprov.readmission.model import ReadmissionModel
from bayesprov.readmission.stays import complete_stays
from bayesprov.reporting.held_out_scores import HeldOutScores, scores_of
from bayesprov.studies.split import split_patients

_USUAL_HOLDOUT = 0.4


def fit_and_score(
    run: Run, flags: ReadmissionFlags, holdout: float | None, validation: Path | None
) -> None:
    """Publish the fit of a `ReadmissionModel` with these flags."""
    options, needed, others, notes = arguments(flags), columns_named(flags), None, list[str]()
    stays = run.read([flags.patient], needed)
    if validation is not None:
        others, notes = read_source(replace(run.source, file=validation), [flags.patient], needed)
        notes[0] = f"The validation data are from {validation.name}."
    elif holdout:
        stays, others, dropped = _split(run, stays, options, holdout)
        held = f"a random {holdout:.0%} of the patients, with {counted(len(others), 'row')}"
        run.notes += [*dropped, f"Left out {held}, to validate the fit on them."]
    fit = run.fit(ReadmissionModel(stays, **options, priors=run.priors))
    if others is not None:
        try:
            fit = remembering(fit, scores=scores_of(fit, others, *notes))
        except DataError:
            fit.save(run.folder / FIT)  # so that it is kept, to be scored on other data
            raise
    elif holdout is None:
        try:
            fit = remembering(fit, scores=_scores_of_a_second_fit(run, stays, options))
        except DataError as error:
            note = f"The risks could not be scored on held-out patients. {_without_rows(error)}"
            warn(note)
            fit = with_notes(fit, *fit.about.notes, note)
    run.publish(fit)


def _split(
    run: Run, stays: pd.DataFrame, options: dict[str, Any], share: float
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    patient = options["patient"]
    stays, _, notes = complete_stays(stays, [patient], options.get("missing", "error"))
    halves = split_patients(stays, patient=patient, training=1 - share, seed=run.sampling.seed)
    return *halves, notes


def _scores_of_a_second_fit(
    run: Run, stays: pd.DataFrame, options: dict[str, Any]
) -> HeldOutScores:
    note = (
        f"To validate it, the model was fitted again without a random {_USUAL_HOLDOUT:.0%} of the "
        "patients, and that second fit was scored on them."
    )
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # the first fit gave them
        training, others, _ = _split(run, stays, options, _USUAL_HOLDOUT)
        second = run.fit(ReadmissionModel(training, **options, priors=run.priors))
        if not second.converged:
            raise DataError("The fit without them did not converge.")
        return scores_of(second, others, note)


def _without_rows(error: DataError) -> str:
    """Cut a message before the values and rows that it quotes, since it is saved with the fit."""
    return f"{str(error).partition(': ')[0].rstrip('.')}."
