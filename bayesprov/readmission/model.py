"""Readmission risk from patients' repeated discharges, by five ways of sampling and modelling."""

import numbers
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from bayesprov.arguments import one_of
from bayesprov.arrays import Booleans
from bayesprov.columns.values import column, several
from bayesprov.data.design import Design
from bayesprov.data.encoding import Encoded, encode
from bayesprov.errors import DataError
from bayesprov.formula.covariates import formula_columns, outcome_column
from bayesprov.io.reading import Table
from bayesprov.messages import counted, listed, noting, warn
from bayesprov.models.mixed import MixedModel, Sampler
from bayesprov.models.priors import Priors
from bayesprov.readmission.bootstrap_posterior import bootstrap_posterior
from bayesprov.readmission.estimating_equations import Equations
from bayesprov.readmission.fit import ReadmissionFit
from bayesprov.readmission.methods import METHODS
from bayesprov.readmission.stays import Missing, Stays, facts_of, read_discharges
from bayesprov.readmission.working_correlation import Correlation
from bayesprov.results.about import About, DischargeFacts
from bayesprov.sampling.draws import Request

if TYPE_CHECKING:
    import pymc as pm

type Method = Literal["first", "all", "gee", "cwgee", "hierarchical"]

_FEWEST_PATIENTS = 40
_FEWEST_CARRIERS = 5


class ReadmissionModel(MixedModel[ReadmissionFit]):
    """Logistic regression of readmission on what is known at discharge.

    Parameters
    ----------
    data
        A table, or the path of one, with a row for each discharge, in any order.
    formula
        The outcome and the covariates, as in ``"readmitted ~ age + prior_stays"``.
    patient
        The column of patients' ids.
    order
        The column of visit numbers or dates. ``"first"`` needs it, and so does ``"hierarchical"``
        to predict from earlier stays.
    method
        ``"first"`` and ``"all"`` fit first or all discharges as if they were independent. ``"gee"``
        solves the estimating equations, and ``"cwgee"`` weights each discharge in them by one over
        its patient's number. ``"hierarchical"`` gives each patient a random intercept.
    correlation
        The working correlation of ``"gee"`` and ``"cwgee"``: ``"independence"``,
        ``"exchangeable"``, or a number at which to fix an exchangeable one. Independence alone
        stays valid when patients at higher risk have more discharges.
    priors
        Changes to the default priors. The estimating equations have none.
    event
        The outcome's label that means a readmission, where that is not plain.
    no_event
        The labels that mean none, where there are several others. The rest are missing.
    missing
        ``"drop"`` leaves out rows with a missing value, and reports their count.

    Examples
    --------
    >>> stays, _ = bp.simulate.discharges(500, covariates=2, seed=1)
    >>> model = bp.ReadmissionModel(stays, "readmitted ~ x1 + x2", patient="patient", order="visit")
    >>> model.fit(seed=1).question
    'a typical discharge'
    """

    _fit_class = ReadmissionFit
    stays: Stays  # of the rows fitted

    def __init__(
        self,
        data: Table,
        formula: str,
        *,
        patient: str,
        order: str | None = None,
        method: Method = "gee",
        correlation: Correlation = "independence",
        priors: Priors | None = None,
        event: object = None,
        no_event: object = None,
        missing: Missing = "error",
    ) -> None:
        correlation = check_method(method, correlation)
        outcome, covariates = outcome_column(formula), formula_columns(formula)
        if not isinstance(patient, str) or patient in (outcome, order, *covariates):
            raise DataError(f"`patient` must name a column with no other role, not {patient!r}.")
        roles: Any = {"patient": patient, "order": order, "event": event, "no_event": no_event}
        with noting() as warned:
            frame, readmitted, stays, kept, notes, others = read_discharges(
                data, outcome, covariates, missing, **roles
            )
            sizes, kept = stays.sizes[stays.patient], kept.copy()
            if method == "hierarchical" and sizes.max() == 1:
                raise DataError(
                    "No patient has two stays, so patients' effects cannot be estimated."
                )
            if method == "first":
                first = kept[kept] = stays.first
                notes.append(f"Left out {counted(int((~first).sum()), 'later discharge')}.")
                frame, readmitted, sizes = frame[first], readmitted[first], sizes[first]
                stays = Stays(stays.ids, stays.patient[first], np.zeros(len(frame), np.int64))
            read = pd.DataFrame({name: column(frame, name) for name in (patient, *covariates)})
            read[outcome] = readmitted
            encoded = encode(read, formula, levels=[patient] if method == "hierarchical" else [])
            _warn_of_cluster_size(encoded.design, sizes)
            if METHODS[method].equations:
                _warn_of_thin_support(encoded, stays)

        non_events = tuple(map(str, others))
        facts = DischargeFacts(patient, order, method, correlation, len(stays.ids), non_events)
        rate = encoded.design.outcome.mean()
        sampled = f"{len(frame):,} discharges of {counted(len(stays.ids), 'patient')}"
        notes = [METHODS[method].sentence(), f"{sampled}, {rate:.1%} readmitted.", *notes]
        event = event.item() if isinstance(event, np.generic) else event
        encoded = replace(
            encoded,
            kept=kept,
            notes=tuple(dict.fromkeys([*notes, *encoded.notes, *warned])),
            roles=replace(encoded.roles, missing=missing, event=event, no_event=several(no_event)),
        )
        vars(self).update(stays=stays)
        self._define(
            encoded, priors, About.of("ReadmissionModel", formula, encoded, discharges=facts)
        )

    def _define(self, encoded: Encoded, priors: Priors | None, about: About) -> None:
        method = facts_of(about).method
        if not METHODS[method].equations:
            return super()._define(encoded, priors, about)
        if priors is not None:
            raise _no_likelihood(method, "prior")
        texts = {"coefficients": "none: the posterior is a Bayesian bootstrap over patients"}
        vars(self).update(encoded=encoded, priors=None, about=about.with_priors(texts, {}))

    @property
    def method(self) -> str:
        """The `method` that the model was built with."""
        return facts_of(self.about).method

    @cached_property
    def pymc(self) -> "pm.Model":
        """The model in PyMC. The estimating equations have none."""
        if METHODS[self.method].equations:
            raise _no_likelihood(self.method, "PyMC model")
        return super().pymc

    def equations(self) -> Equations:
        """Return the estimating equations of the rows fitted, with no working correlation yet."""
        design = self.encoded.design
        weighted = self.method == "cwgee"
        return Equations.of(
            design.covariates, design.terms, design.outcome, self.stays.patient, weighted
        )

    def fit(
        self,
        *,
        seed: int | None = None,
        sampler: Sampler = "auto",
        chains: int = 4,
        draws: int | None = None,
        progress: bool | None = None,
        warn: bool = True,
    ) -> ReadmissionFit:
        """Draw from the posterior, with the arguments of `ProviderModel.fit`.

        ``"gee"`` and ``"cwgee"`` make ``chains * draws`` independent draws, by default 1,000.

        Raises
        ------
        NoSolutionError
            If the estimating equations have no solution.

        Examples
        --------
        >>> stays, _ = bp.simulate.discharges(300, covariates=[0.8], seed=1)
        >>> model = bp.ReadmissionModel(stays, "readmitted ~ x1", patient="patient")
        >>> model.fit(seed=1).draws("coefficient").shape
        (1000, 1)
        """
        if not METHODS[self.method].equations:
            fit = super().fit(
                seed=seed, sampler=sampler, chains=chains, draws=draws, progress=progress, warn=warn
            )
            return replace(fit, idata=_without_patients(fit.idata, self.about.levels))
        if sampler != "auto":
            raise _no_likelihood(self.method, f"use for sampler={sampler!r}")
        request = Request.of(seed, chains, draws, progress)
        idata, about = bootstrap_posterior(
            self.equations(), self.encoded.design, self.about, request
        )
        fit = ReadmissionFit(idata, about, self)
        if warn:
            fit.warn_unless_converged()
        return fit


def check_method(method: str, correlation: Correlation) -> Correlation:
    """Return the working correlation as a plain value, if it suits the method."""
    one_of("method", method, METHODS)
    if isinstance(correlation, numbers.Real) and -1 < float(correlation) < 1:
        correlation = float(correlation)
    elif not isinstance(correlation, str) or correlation not in ("independence", "exchangeable"):
        raise DataError(
            "`correlation` must be 'independence', 'exchangeable' or a number between -1 and 1, "
            f"not {correlation!r}."
        )
    if correlation != "independence" and not METHODS[method].equations:
        raise DataError(f"Only 'gee' and 'cwgee' have a working correlation, and not {method!r}.")
    return correlation


def _no_likelihood(method: str, what: str) -> DataError:
    return DataError(
        f"Method {method!r} solves estimating equations. It has no likelihood, and so no {what}: "
        "its posterior is a Bayesian bootstrap over patients. The methods 'first', 'all' and "
        "'hierarchical' have a likelihood."
    )


def _without_patients(idata: xr.DataTree, levels: tuple[str, ...]) -> xr.DataTree:
    """Drop the patients' ids, counts and effects, so that a fit can be saved and shared."""
    groups = {name: group.to_dataset() for name, group in idata.items() if name != "providers"}
    return xr.DataTree.from_dict(
        {name: group.drop_dims(levels, errors="ignore") for name, group in groups.items()}
    )


def _warn_of_cluster_size(design: Design, sizes: np.ndarray) -> None:
    """Name the terms that merely restate a patient's total number of discharges."""
    _, example, size = np.unique(sizes, return_index=True, return_inverse=True)
    leaks = [
        term
        for term, values in zip(design.terms, design.covariates.T, strict=True)
        if np.ptp(values[example]) > 0 and (values == values[example][size]).all()
    ]
    if leaks and len(sizes) >= _FEWEST_PATIENTS:
        warn(
            f"{listed(leaks)} follows from a patient's total number of discharges. That is not "
            "known at discharge, and gives the outcome away. Use the number of earlier stays."
        )


def _warn_of_thin_support(encoded: Encoded, stays: Stays) -> None:
    """Warn where a bootstrap has too few patients to reweight, and so too narrow intervals."""
    if len(stays.ids) < _FEWEST_PATIENTS:
        where = f"With under {_FEWEST_PATIENTS} patients"
    elif rare := [
        term
        for term, carried in _contrasts(encoded)
        if 0 < np.count_nonzero(np.bincount(stays.patient, carried)) < _FEWEST_CARRIERS
    ]:
        where = f"For {listed(rare)}, on which under {_FEWEST_CARRIERS} patients differ"
    else:
        return
    warn(f"{where}, the bootstrap's intervals are too narrow. Prefer method='hierarchical'.")


def _contrasts(encoded: Encoded) -> Iterator[tuple[str, Booleans]]:
    """Yield the rows that a coefficient rests on: off the usual value, or in the reference."""
    columns = dict(zip(encoded.design.terms, encoded.design.covariates.T, strict=True))
    for term, values in columns.items():
        yield term, values != np.median(values[:: len(values) // 1000 + 1])
    for name, labels in encoded.covariates.categories.items():
        if len(dummies := encoded.covariates.groups.get(name, ())) > 1:
            yield f"{name}[{labels[0]}]", np.equal(sum(columns[term] for term in dummies), 0)
