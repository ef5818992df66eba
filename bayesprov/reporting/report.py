"""Write a fit's report as one HTML page, or as one workbook."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from bayesprov.errors import DataError
from bayesprov.files import atomic_path
from bayesprov.io.reading import Table
from bayesprov.reporting.disclosure.published import Published, PublishedReadmission, publish
from bayesprov.reporting.findings import not_converged
from bayesprov.reporting.html.audit import audit_sections
from bayesprov.reporting.html.page import render
from bayesprov.reporting.html.providers_page import provider_sheet, providers_report
from bayesprov.reporting.html.readmission_page import readmission_report
from bayesprov.reporting.workbook import write_workbook
from bayesprov.results.composite.weighting import Weights
from bayesprov.results.fit import Fit


def report(
    fit: Fit | Published,
    path: str | PathLike[str],
    *,
    hide_counts_below: int | None = None,
    provider: Any = None,
    title: str | None = None,
    weights: Weights | None = None,
    validation: Table | None = None,
    reference: str | None = None,
    within: Any = None,
    cuts: Sequence[float] | None = None,
    period: Any = None,
    overwrite: bool = False,
) -> Path:
    """Write the findings, figures, tables and checks of a fit as one self-contained HTML page.

    A `path` that ends in ``.xlsx`` gets a workbook of the findings and all the tables instead.

    Parameters
    ----------
    fit
        Of any of the three models, fresh or from `bayesprov.load`. One that the command line saved
        brings that run's threshold, title, weights and validation scores as the defaults.
    hide_counts_below
        Hide each count of cases, events or non-events from 1 up to one less than this, and all that
        would give it away. 11 is the usual choice, and 1 hides nothing.
    provider
        Write this provider's own sheet, which names no other. An id is looked for in the outermost
        level first. A path such as ``("St Mary", "Dr 1")`` names one further in.
    weights
        A composite's weights, as its fit's tables take them.
    validation
        Other patients' discharges, on which to test a readmission fit.
    reference, within, cuts, period
        What providers are compared with, among whom, in which tiers and in which period, as the
        fit's tables take them.
    overwrite
        Whether to replace a file that exists.

    Returns
    -------
    pathlib.Path
        The file written.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> counts = bp.datasets.surgical()
    >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
    >>> bp.report(model.fit(seed=1), f"{mkdtemp()}/tables.xlsx").name
    'tables.xlsx'
    """
    choices = {"reference": reference, "within": within, "cuts": cuts, "period": period}
    view = publish(fit, hide_counts_below, weights=weights, validation=validation, **choices)
    if title is None and provider is None:  # a sheet's heading names its provider
        title = fit.about.reported.get("title")
    workbook = Path(path).suffix.lower() == ".xlsx"
    if workbook and provider is not None:
        raise DataError("A workbook holds all providers. For one's own sheet, name an .html file.")
    with atomic_path(path, overwrite=overwrite) as temporary:
        if workbook:
            write_workbook(view, temporary, title)
        else:
            temporary.write_text(_page(view, provider, title), encoding="utf-8")
    return Path(path).expanduser()


def _page(view: Published, provider: Any, title: str | None) -> str:
    """Return the HTML of the whole report, or of one provider's sheet."""
    if not isinstance(view, PublishedReadmission):
        body = providers_report(view) if provider is None else provider_sheet(view, provider)
    elif provider is None:
        body = readmission_report(view)
    else:
        raise DataError("A readmission fit has no providers. Leave `provider` out.")
    audit = audit_sections(view, sheet=provider is not None)
    alarm = "" if view.converged else not_converged(view)
    return render(body, audit, title=title, alarm=alarm, notice=view.notice)
