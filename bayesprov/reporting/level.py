"""One level's providers, or a composite's, as the findings and the page both speak of them."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from bayesprov.formula.covariates import formula_columns
from bayesprov.plots.labels import names_of
from bayesprov.plots.subject import Subject
from bayesprov.reporting import wording as w
from bayesprov.results.methods import reference_text

AS_STRATA = {"indicator": "stratum", "trials": "cases"}
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")


@dataclass(frozen=True, eq=False)
class Level:
    """Its tables are as published, and have a row for each provider unless they say otherwise."""

    view: Any  # a published view, which answers to the names of its fit's tables
    name: str

    @cached_property
    def pooled(self) -> Subject:
        return Subject(self.view, None if self.is_composite else self.name)

    @cached_property
    def judged(self) -> list[Subject]:
        """Whose verdicts lead: all strata's together, or where those are years the latest."""
        strata = self.view.strata
        years = [max(_YEAR.findall(str(stratum)), default="") for stratum in strata]
        latest = [strata[-1]] * self.view.about.roles.strata_are_periods
        if "" not in years and len(set(years)) > 1:
            latest = [name for name, year in zip(strata, years, strict=True) if year == max(years)]
        return [Subject(self.view, self.pooled.score, name) for name in latest] or [self.pooled]

    @property
    def is_pooled(self) -> bool:
        return self.judged[0].stratum is None

    @property
    def is_composite(self) -> bool:
        return self.view.about.model == "CompositeModel"

    @property
    def noun(self) -> str:
        return self.view.about.noun(self.name)

    @cached_property
    def names(self) -> pd.Series:
        return names_of(self.view, self.name, whole_path=True)

    @cached_property
    def cells(self) -> pd.DataFrame:
        """A row for each provider and stratum, with a composite's indicator as its `stratum`."""
        if self.is_composite:
            return self.view.rates().rename(columns=AS_STRATA)
        return self.view.rates(self.name)

    @cached_property
    def trends(self) -> pd.DataFrame | None:
        followed = self.is_pooled and self.view.has_trends and self.is_ranked
        return self.pooled.table("trends") if followed else None

    @property
    def is_ranked(self) -> bool:
        return not self.is_composite or self.view.scored > 1

    @property
    def is_adjusted(self) -> bool:
        """Whether the model allows for differences between patients, beyond their strata."""
        about = self.view.about
        if self.is_composite:
            return self.view.risk_adjusted
        expected = "expected" in self.view.references or about.roles.expected
        return bool(expected or formula_columns(about.formula))

    @property
    def reference(self) -> str:
        """Say in full what a provider is compared with."""
        reference, within = map(self.pooled.choice, ("reference", "within"))
        return reference_text(self.view.about, self.name, reference, within)

    @property
    def peer(self) -> str:
        """Name what a provider is compared with, to follow "better than"."""
        about, facts = self.view.about, self.view.about.level(self.name)
        if self.pooled.reference == "expected":
            return "expected"
        # Those within one hospital share its attributes anyway.
        peers = [each for each in self.pooled.peers if not facts.within or each in facts.details]
        text = f" for their {w.joined(peers)}" if peers else ""
        if facts.within:
            text += f" within the same {about.noun(facts.within)}"
        if facts.crossed:
            text += f" at the same {w.plural(about.noun(about.levels[-2]))}"
        return f"the average{text}" if text else "average"

    def listed(self, names: list[str]) -> str:
        """List providers. Bare ids follow their noun, and names, which hold commas, stand apart."""
        if self.view.about.level(self.name).label:
            return "; ".join(names)
        if names[0].casefold().startswith(self.noun.casefold()):
            return w.joined(names)
        return f"{self.noun if len(names) == 1 else w.plural(self.noun)} {w.joined(names)}"
