"""Write a fit's report as one HTML page."""

from dataclasses import replace
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any

from bayesprov.errors import DataError
from bayesprov.files import atomic_path
from bayesprov.io.reading import Table
from bayesprov.reporting.disclosure.published import (
    Published,
    PublishedComposite,
    PublishedProviders,
    PublishedReadmission,
    publish,
)
from bayesprov.reporting.findings import not_converged
from bayesprov.reporting.html.audit import audit_sections
from bayesprov.reporting.html.composite_page import composite_report, composite_sheet
from bayesprov.reporting.html.page import Body, render
from bayesprov.reporting.html.provider_page import provider_report, provider_sheet
from bayesprov.reporting.html.readmission_page import readmission_report
from bayesprov.results.composite.weighting import Weights
from bayesprov.results.fit import Fit


def report(
    fit: Fit,
    path: str | PathLike[str],
    *,
    hide_counts_below: int | None = None,
    provider: Any = None,
    title: str | None = None,
    weights: Weights | None = None,
    validation: Table | None = None,
    overwrite: bool = False,
) -> Path:
    """Write the findings, figures, tables and checks of a fit as one self-contained HTML page.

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
    overwrite
        Whether to replace a file that exists.

    Returns
    -------
    pathlib.Path
        The file written.
    """
    view = publish(fit, hide_counts_below, weights, validation)
    if title is None and provider is None:  # a sheet's heading names its provider
        title = fit.about.reported.get("title")
    with atomic_path(path, overwrite=overwrite) as temporary:
        body = _body(view, provider)
        today = date.today()
        page = render(
            body if title is None else replace(body, title=str(title)),
            audit_sections(view),
            subtitle=f"{body.title} · " * (title is not None)
            + f"Written {today.day} {today:%B %Y}",
            alarm="" if fit.converged else not_converged(fit),
            notice=_notice(view),
        )
        temporary.write_text(page, encoding="utf-8")
    return Path(path).expanduser()


def _body(view: Published, provider: Any) -> Body:
    if isinstance(view, PublishedProviders):
        return provider_report(view) if provider is None else provider_sheet(view, provider)
    if isinstance(view, PublishedComposite):
        return composite_report(view) if provider is None else composite_sheet(view, provider)
    if provider is not None:
        raise DataError("A readmission fit has no providers. Leave `provider` out.")
    return readmission_report(view)


def _notice(view: Published) -> str:
    if view.below is None:
        return ""
    text = (
        f"To protect patients, counts under {view.below} other than zero are hidden, along with "
        "any figure that would give one away. So some larger counts are hidden too."
    )
    if isinstance(view, PublishedReadmission):
        return text
    return f"{text} Such a row keeps its verdict and a rounded estimate, which is still uncertain."
