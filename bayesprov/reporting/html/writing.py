"""Put together the page of any fit."""

from dataclasses import replace
from datetime import date
from typing import Any

from bayesprov.errors import DataError
from bayesprov.reporting.disclosure.published import Published, PublishedReadmission
from bayesprov.reporting.findings import not_converged
from bayesprov.reporting.html.audit import audit_sections
from bayesprov.reporting.html.page import Body, render
from bayesprov.reporting.html.providers_page import provider_sheet, providers_report
from bayesprov.reporting.html.readmission_page import readmission_report


def page_of(view: Published, provider: Any, title: str | None) -> str:
    """Return the HTML of the whole report, or of one provider's sheet."""
    body, today = _body(view, provider), date.today()
    return render(
        body if title is None else replace(body, title=str(title)),
        audit_sections(view, sheet=provider is not None),
        subtitle=f"{body.title} · " * (title is not None) + f"Written {today.day} {today:%B %Y}",
        alarm="" if view.converged else not_converged(view),
        notice=view.notice,
    )


def _body(view: Published, provider: Any) -> Body:
    if not isinstance(view, PublishedReadmission):
        return providers_report(view) if provider is None else provider_sheet(view, provider)
    if provider is not None:
        raise DataError("A readmission fit has no providers. Leave `provider` out.")
    return readmission_report(view)
