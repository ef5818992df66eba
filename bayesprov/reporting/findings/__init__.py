"""What a fit found, in plain sentences."""

from typing import Any

from bayesprov.reporting.disclosure.published import Published, publish
from bayesprov.reporting.findings.composite import composite_findings
from bayesprov.reporting.findings.providers import provider_findings
from bayesprov.reporting.findings.readmission import readmission_findings
from bayesprov.results.fit import Fit

_WRITERS: dict[str, Any] = {
    "ProviderModel": provider_findings,
    "CompositeModel": composite_findings,
    "ReadmissionModel": readmission_findings,
}
_LONG_LIST = 1200  # characters, beyond which a topic would bury those after it


def findings(fit: Fit | Published, **options: Any) -> list[str]:
    """Return the findings of a fit in plain sentences. A failure to converge comes first.

    They name the providers that stand out. The options are those of `bayesprov.report`.

    Examples
    --------
    >>> from bayesprov.reporting.findings import findings
    >>> counts = bp.datasets.surgical()
    >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
    >>> findings(model.fit(seed=1))[0][:47]
    'The data cover 2,814 cases across 12 hospitals.'
    """
    view = publish(fit, **options)
    found = [sentence for said in findings_of(view).values() for sentence in said]
    return found if view.converged else [not_converged(view), *found]


def findings_of(view: Published) -> dict[str, list[str]]:
    """Return the findings by topic."""
    topics = _WRITERS[view.about.model](view)
    order = sorted(topics, key=lambda topic: max(map(len, ["", *topics[topic]])) > _LONG_LIST)
    return {topic: list(filter(None, topics[topic])) for topic in order if any(topics[topic])}


def not_converged(view: Published) -> str:
    return (
        "This fit did not converge, so its figures may be wrong and should not be used to judge "
        f"anyone: {'; '.join(view.about.diagnosis.problems)}. Fit it again with more draws."
    )
