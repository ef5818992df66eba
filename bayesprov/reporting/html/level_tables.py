"""The page's tables of one level's providers, or of a composite's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesprov import formats
from bayesprov.plots.subject import NEXT, blank_if_absent
from bayesprov.reporting import tables
from bayesprov.reporting import wording as w
from bayesprov.reporting.disclosure.hidden_cells import places_in
from bayesprov.reporting.html.moves import moves_of
from bayesprov.reporting.html.page import Block
from bayesprov.reporting.html.result_columns import ORDERS, result_columns
from bayesprov.reporting.html.table import ColumnMaker, PageTable
from bayesprov.reporting.level import AS_STRATA, Level

_MOST_ROWS = 260_000  # of one table
_VERDICT = ("mean", "lower", "flag")
_COUNTS = ("own_counts", "cases", "events", "observed", "expected", "reference")
_RESULT = (*_VERDICT, "ratio", "difference", "p_worse", *_COUNTS)


@dataclass(frozen=True, eq=False)
class LevelTables(Level):
    """With `only`, a level and a row of it, they keep to that provider and those within it."""

    only: tuple[str, int] | None = None

    @property
    def heading(self) -> str:
        """The plural of the noun, and the column too where another level has the same noun."""
        about = self.view.about
        shared = [about.noun(level) for level in about.levels].count(self.noun) > 1
        return w.capital(w.plural(self.noun)) + f" ({self.name})" * shared

    @cached_property
    def first(self) -> int:
        """The number, on the page, of the level's first provider."""
        about = self.view.about
        return sum(level.size for level in about.effect_terms[: about.levels.index(self.name)])

    @cached_property
    def ranks(self) -> pd.DataFrame | None:
        if not (self.is_pooled and self.is_ranked):
            return None
        reliability = self.pooled.table("reliability")["reliability"]
        return self.pooled.table("ranks").assign(reliability=reliability)

    @cached_property
    def stratum_formats(self) -> dict[Any, formats.Decimals]:
        view = self.view
        if not self.is_composite:
            return dict.fromkeys(view.strata, self.pooled.write)
        means = view.exact("rates")["mean"].to_numpy().reshape(-1, len(view.strata)).T
        writes = map(formats.format_in, view.about.families, means)
        return dict(zip(view.strata, writes, strict=True))

    def kept(self, table: pd.DataFrame) -> pd.DataFrame:
        if self.only is None:
            return table
        return table[places_in(self.view, self.only[0], table) == self.only[1]]

    # The tables

    def verdicts(self) -> list[Block]:
        noun, lead = self.noun, self.judged[0]
        table = pd.concat([each.estimates() for each in self.judged], ignore_index=True)
        excess = table.get("difference", table.get("ratio", table["mean"]))
        table = _flagged_first(table, "flag", -excess if lead.higher_is_better else excess)
        names = [*_RESULT, "indicators"]
        part = "Overall" if self.is_pooled else "The latest year"
        return self._grid(f"Every {noun}", part, table, names, not self.is_pooled, within=True)

    def rankings(self) -> list[Block]:
        if self.ranks is None:
            return []
        names = ["mean", "lower", "out_of", "tier", "p_best", "p_worst", "reliability"]
        note = "Rank 1 and tier 1 are the best. Read the interval with the rank."
        table, caption = self.ranks.sort_values("mean"), "Ranks and tiers"
        look: Any = {"write": formats.count, "header": "expected rank", "folded": True}
        return self._grid(caption, "Rank and tier", table, names, note=note, **look)

    def by_stratum(self) -> list[Block]:
        view, composite = self.view, self.is_composite
        if len(view.strata) == 1 and not composite:
            return []
        names = [*_VERDICT, "shrinkage", *_COUNTS, "population"]
        note = "Each verdict sets the estimate against the reference's result." * composite
        if any(family.measure == "ratio" for family in view.about.families):
            note += " Where there are expected events, results are ratios to them."
        return self._by(self._strata_word, self.cells, names, True, note=note, explained=composite)

    def by_domain(self) -> list[Block]:
        view = self.view
        if not (self.is_composite and self.is_pooled):
            return []
        if len(domains := tables.weighted_domains(view)) < 2:
            return []
        table = pd.concat([tables.domain_scores(view, each) for each in domains], ignore_index=True)
        return self._by("domain", table, ["domain", *_VERDICT, "p_worse", "indicators"])

    def changes(self) -> list[Block]:
        if (table := self.trends) is None:
            return []
        span = f"from {table['from_period'][0]} to {table['to_period'][0]}"
        unit, sign = self.pooled.change_unit, -1 if self.pooled.higher_is_better else 1
        note = f"A change is in {unit}, against the others."
        note += " 0.10 is about 10% higher." * unit.startswith("log")
        write = self.pooled.write if unit == self.pooled.family.measure else formats.two_places
        table = _flagged_first(table, "trend", sign * table["mean"])
        names = ["mean", "lower", "trend", "p_improving"]
        look: Any = {"write": write, "header": "change"}
        return self._grid(f"Changes {span}", f"Change {span}", table, names, note=note, **look)

    def over_time(self) -> list[Block]:
        view = self.view
        if not len(view.periods):
            return []
        order = pd.CategoricalDtype([*map(str, view.periods), NEXT])
        table = self.pooled.course()
        table = table.assign(**view.ids(self.name).loc[table.index]).sort_index(kind="stable")
        table = table.astype({"period": order}).reset_index(drop=True)
        note = "Each estimate and verdict draws on all periods, later ones included."
        note += f" “{NEXT}” is the forecast, if the average stays as it last was."
        names = ["period", *_RESULT, "indicators"]
        blocks = self._by("period", table, names, note=note * (not view.about.fixed))
        if len(view.strata) == 1 or len(self.cells) * len(view.periods) > _MOST_ROWS:
            return blocks
        arguments = ("point_rates",) if self.is_composite else ("rates", self.name)
        table = view.history(*arguments).astype({"period": str}).astype({"period": order})
        table = table.iloc[np.argsort(table.index % len(self.cells), kind="stable")]
        names = ["period", *_VERDICT, "cases", "events", "observed", "population"]
        return blocks + self._by(f"{self._strata_word} and period", table, names, True)

    # What they share

    @property
    def _strata_word(self) -> str:
        return "indicator" if self.is_composite else str(self.view.about.roles.strata)

    def _by(self, what: str, *arguments: Any, **options: Any) -> list[Block]:
        caption = f"Every {self.noun}, by {what}"
        return self._grid(caption, f"By {what}", *arguments, folded=True, **options)

    def _grid(
        self,
        caption: str,
        part: str,
        table: pd.DataFrame,
        names: Sequence[str],
        by_stratum: bool = False,
        *,
        note: str = "",
        folded: bool = False,
        write: Any = None,
        header: str | None = None,
        within: bool = False,
        explained: bool = False,
    ) -> list[Block]:
        """Return a table of those of the named columns that say something.

        A table that is `within` also stands on the cards of its providers' parents.
        """
        if len(table := self.kept(table)) > _MOST_ROWS:
            return [f"{caption}: its {len(table):,} rows are left to the exported tables."]
        view, places, subject = self.view, places_in(self.view, self.name, table), self.pooled
        write, header = write or subject.write, header or subject.what
        if len(view.periods) and not self.is_composite:
            table = blank_if_absent(table)
        if by_stratum:
            table, names = table.rename(columns=AS_STRATA), ["stratum", *names]
            write = table["stratum"].map(self.stratum_formats).astype("category")
            table["stratum"] = pd.Categorical(table["stratum"], view.strata)
            header = "estimate" if subject.is_composite else header
        headers = {"mean": header, "stratum": self._strata_word}
        columns = result_columns(table, names, view.about.families, write, headers)
        if not (own := self.only and self.only[0] == self.name):
            of = ColumnMaker(self.names[places].to_frame("provider"))
            columns.insert(0, of.label("provider", w.capital(subject.noun), "provider"))
        moves = moves_of(view, self.stratum_formats, np.unique(places)) if explained else None
        if self.only:
            caption = part if own else f"{caption} here"
            return [PageTable(caption, columns, note, moves=moves)] if columns else []
        attributes = view.about.level(self.name).attributes if within else ()
        columns += [ColumnMaker(table[[name]]).label(name) for name in attributes]
        outer = list(view.ids(self.name))[-2::-1] if within else []
        owners = [
            LevelTables(view, name).first + places_in(view, name, table)
            for name in [self.name, *outer]
        ]
        return [PageTable(caption, columns, note, folded, part, owners, moves)]


def _flagged_first(table: pd.DataFrame, name: str, badness: pd.Series) -> pd.DataFrame:
    """Put the worst first, then the best, then the rest from worse to better."""
    place = pd.Index(ORDERS[name]).get_indexer(table[name])
    return table.iloc[np.lexsort([np.where(place == 1, badness, -badness), place])]
