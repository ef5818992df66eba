"""The steps that the three models' commands share: read, fit, write and summarise."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from bayesprov.cli import publishing
from bayesprov.cli.flags import Output, PriorFlags, Sampling, Source, Verdicts
from bayesprov.cli.folder import FIT, REPORT, results_folder
from bayesprov.cli.source import read_source
from bayesprov.cli.terminal import plain_messages
from bayesprov.cli.values import arguments, columns_named, priors_from
from bayesprov.columns.lookup import positions_of
from bayesprov.errors import DataError
from bayesprov.models.composite import CompositeModel
from bayesprov.models.mixed import MixedModel
from bayesprov.models.priors import Priors
from bayesprov.results.cards.ranking import tier_cuts
from bayesprov.results.composite.weighting import weigh
from bayesprov.results.fit import Fit
from bayesprov.sampling.draws import Request


@dataclass
class Run:
    source: Source
    priors: Priors | None
    sampling: Sampling
    output: Output
    folder: Path
    warned: list[str]
    notes: list[str] = field(default_factory=list)  # on how the rows were chosen
    published: tuple[Fit, list[str]] = field(init=False)  # the fit and its findings

    def read(self, ids: Sequence[str], needed: Sequence[str]) -> pd.DataFrame:
        table, notes = read_source(self.source, ids, needed)
        self.notes += notes
        return table

    def model[M](self, kind: Callable[..., M], ids: Sequence[str | None], *groups: Any) -> M:
        """Return a model of the file, with these groups of flags as its arguments."""
        given = arguments(*groups)
        table = self.read(list(filter(None, ids)), columns_named(*groups))
        return kind(table, **given, priors=self.priors)

    def fit[F: Fit](self, model: MixedModel[F], verdicts: Verdicts | None = None) -> F:
        """Return the fit, with the notes and the options that a report of it needs."""
        options = arguments(verdicts or Verdicts())
        _check_before_fitting(model, options)
        fit = model.fit(**asdict(self.sampling), progress=False if self.output.quiet else None)
        # Warnings join the notes, because the report's reader never sees the terminal.
        fit = publishing.with_notes(fit, *self.notes, *fit.about.notes, *self.warned)
        title, below = self.output.title, self.output.hide_counts_below
        return publishing.remembering(fit, title=title, hide_counts_below=below, **options)

    def publish(self, fit: Fit) -> None:
        self.published = fit, publishing.write_results(fit, self.folder, quiet=self.output.quiet)


def _check_before_fitting(model: MixedModel[Any], options: dict[str, Any]) -> None:
    """Refuse a mistyped option of the report now, and not after a long fit."""
    design, roles, weights = model.encoded.design, model.about.roles, options.get("weights")
    if "period" in options:
        if roles.period is None:
            raise DataError("--show-period needs --period, the column of periods.")
        positions_of([options["period"]], pd.Index(design.periods), "period")
    if (within := options.get("within")) is not None:
        if options.get("reference") == "expected":
            raise DataError("--reference expected is one benchmark for all. Leave out --within.")
        tables = (level.details for level in design.levels if level.details is not None)
        if not any(within in table for table in tables):
            raise DataError(f"--within takes an attribute. Add --attribute {within!r}.")
    if options.get("reference") == "expected" and not (roles.expected or roles.expected_events):
        raise DataError("--reference expected needs --expected or --expected-events.")
    if "cuts" in options:
        tier_cuts(None, options["cuts"], design.levels[-1].size)
    if not isinstance(model, CompositeModel):
        if weights is not None or options.get("reference") == "average":
            raise DataError("--weights and --reference average are for a composite.")
    elif weights is not None:
        latest = model.counts.take(-1) if roles.period else model.counts
        weigh(weights, latest, model.about, pd.Index(design.strata))


@contextmanager
def analysis(
    source: Source,
    priors: PriorFlags,
    sampling: Sampling,
    out: Path,
    output: Output,
    other_input: Path | None = None,
) -> Iterator[Run]:
    """Yield a run, whose results reach `out` and the terminal once the block has published them."""
    inputs = [source.file, *filter(None, [other_input])]
    with plain_messages() as warned:
        # One seed serves the split of patients and every fit, so the recorded one repeats them all.
        sampling = replace(sampling, seed=Request.of(sampling.seed, 1, None, False).seed)
        hiding = (output.hide_counts_below or 1) > 1
        with results_folder(
            out, (FIT, REPORT), overwrite=output.overwrite, inputs=inputs, hiding=hiding
        ) as folder:
            yield (run := Run(source, priors_from(priors), sampling, output, folder, warned))
        publishing.summarise(*run.published, out, quiet=output.quiet)
        publishing.exit_unless_converged(run.published[0])
