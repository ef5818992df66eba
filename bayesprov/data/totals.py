"""Find the rows that are totals of providers or of strata, by their counts or by their labels."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesprov import limits
from bayesprov.arguments import one_of
from bayesprov.arrays import Booleans, Integers
from bayesprov.columns.periods import calendar_spans
from bayesprov.columns.spelling import folded, header_key
from bayesprov.columns.values import Labels, raw_labels
from bayesprov.data.keys import Keys, joint, one_each, renumbered
from bayesprov.data.roles import Roles
from bayesprov.data.sums import (
    Cells,
    Tally,
    largest_members,
    sums_of_categories,
    sums_of_the_rest,
    sums_with_hidden_parts,
)
from bayesprov.errors import DataError
from bayesprov.messages import counted, listed, rows_among

_PROVIDERS = (
    r"(hospital|provider|facilitie|trust|site|cent(er|re)|home|doctor|surgeon|physician|practice"
    r"|clinic|unit|ward|agencie|organi[sz]ation)s"
)
_CLASSES = (
    "other|acute|nhs|nursing|care|general|specialist|community|teaching|rural|urban|public|private"
    "|independent|participating|reporting|eligible|state|us"
)
# No provider has such a name.
_SURELY_TOTAL = re.compile(
    r"(grand |sub ?)?totals?|.* sub ?total|(.* )?state ?wide|nationwide|totals? (for|of|all) .*"
    rf"|(.* )?all (({_CLASSES}) )?{_PROVIDERS}( combined| total| in .*)?"
    r"|(national|state|statewide|regional|overall|us|u s) (average|mean|rate|benchmark)"
)
_SUBTOTAL = re.compile(r".* totals?")  # one alone may be a name, such as Salud Total
# A surgeon may be called England, so these count only on the largest row.
_PERHAPS_TOTAL = re.compile(
    r"((the|all|whole|entire|overall|national|nation|state|country|region|regional|system|network"
    r"|sum|total|combined|aggregate|pooled|average|benchmark|everyone|of|in|nhs|england|scotland"
    r"|wales|uk|us|usa|u s|united states|united kingdom|canada|australia|gesamt|insgesamt|summe"
    rf"|totaal|totale|totalt|ensemble|todos)( |$))+|{_SUBTOTAL.pattern}"
    rf"|(.* )?all \w+ {_PROVIDERS}( combined| in .*)?"
)
_COUNTRY = re.compile(
    r"(nhs )?(england|scotland|wales|(northern )?ireland|usa?|u s|united states|canada|australia"
    r"|new zealand)"
)
_ALL_CATEGORIES = re.compile(r"(all|both|any|overall|total|combined|persons)( .*)?|.* total")
_MOST_GROUPS = 500  # distinct values of a column that may group the providers, such as regions


def total_rows(
    frame: pd.DataFrame, keys: Keys, tally: Tally, roles: Roles
) -> tuple[Booleans, list[str]]:
    """Apply `totals=`. Return the rows to leave out, and a note."""
    one_of("totals", roles.totals, ("error", "drop", "keep"))
    if roles.totals == "keep":
        return np.zeros(len(frame), bool), []
    place: Integers = np.arange(len(frame))  # of each row, among those that are searched
    if (~np.isin(tally.size, (0, 1)) | np.isnan(tally.least)).any():
        taken = set(map(header_key, [*roles.keys, *roles.values]))
        spare = frame.loc[:, [header_key(name) not in taken for name in frame.columns]]
        others = raw_labels(spare.select_dtypes(exclude="number"))
        others |= raw_labels(spare.select_dtypes("number"), _MOST_GROUPS)
        search = _Search(keys.ids, keys.groups, others, tally, of_patients=False)
    else:  # patients are added up once, since only their cells can be totals
        cell = renumbered(joint(keys.columns.values(), len(frame)))[0]
        search = _Search(keys.ids, keys.groups, {}, tally, of_patients=True)
        search = replace(search.take(one_each(cell, place)), tally=tally.summed(cell))
        place = cell
    found, sentences = np.zeros(len(search.tally.size), bool), list[str]()
    # One total can hide another, as a state's does its regions'.
    while not found.all() and (finding := next(search.take(~found).findings(), None)):
        found[~found] = finding[0]
        sentences.append(finding[1])
    rows = found[place]
    if sentences and roles.totals == "error":
        raise DataError(
            f"{' '.join(sentences)} The same patients would be counted twice. Pass "
            f'totals="drop" to leave out the {counted(int(rows.sum()), "row")}, or '
            'totals="keep" if they are not totals.'
        )
    note = f"Left out {rows_among(rows)} for being totals. {' '.join(sentences)}"
    return rows, [note] * bool(sentences)


@dataclass(frozen=True, eq=False)
class _Search:
    """The rows that are not yet known to be totals."""

    ids: Mapping[str, Labels]
    groups: Mapping[str, Labels]
    others: Mapping[str, Labels]  # the columns that may hold names, regions or years
    tally: Tally
    of_patients: bool

    def take(self, rows: Booleans | Integers) -> "_Search":
        if rows.dtype == bool and rows.all():
            return self
        ids, groups, others = (
            {name: labels.take(rows) for name, labels in columns.items()}
            for columns in (self.ids, self.groups, self.others)
        )
        return _Search(ids, groups, others, self.tally[rows], self.of_patients)

    def findings(self) -> Iterator[tuple[Booleans, str]]:
        """Yield the rows of each kind of total, with a sentence that names them."""
        names = list(self.ids)
        for depth, name in reversed(list(enumerate(names))):
            yield from self._among_providers(name, names[:depth])
        keys = {**self.ids, **self.groups}
        for name, labels in self.groups.items():
            yield from self._among_categories(name, labels, self._joint(keys, without=name))
        if not self.others or (repeats := np.bincount(cell := self._joint(keys)).max()) < 2:
            return
        for other, kinds in self.others.items():
            if len(kinds.values) > limits.MAX_STRATA:
                continue
            if repeats >= 3:
                yield from self._among_categories(other, kinds, cell)
            # Pooled years hide a sum whose parts are published in only some of them.
            if calendar_spans(kinds.values.tolist()) is not None:
                for name, labels in self.groups.items():
                    by_year = self._joint(keys | {other: kinds}, without=name)
                    yield from self._among_categories(name, labels, by_year)

    def _joint(self, keys: Mapping[str, Labels], without: str = "") -> Integers:
        chosen = (labels for name, labels in keys.items() if name != without)
        return joint(chosen, len(self.tally.size))

    def _among_providers(self, name: str, outer: list[str]) -> Iterator[tuple[Booleans, str]]:
        labels, member = self.ids[name], self.ids[name].codes + 1  # 0 is a blank
        keys = {level: self.ids[level] for level in outer} | dict(self.groups)
        cells = Cells.of(self._joint(keys), member, self.tally)

        def finding(rows: Booleans, reason: str) -> Iterator[tuple[Booleans, str]]:
            if rows.any():
                held = [labels.values[at - 1] for at in np.unique(member[rows]) if at]
                which = f"holds {listed(held)}," if held else "is blank in rows that are"
                sentence = f"Column {name!r} {which} a sum of providers: {reason}."
                yield rows, sentence + self._shortfall(cells, rows)

        sure = _matching(labels, _SURELY_TOTAL)
        if (subtotals := _matching(labels, _SUBTOTAL)).sum() > 1:
            sure |= subtotals
        yield from finding(sure[member], "the label says so")
        if not self.of_patients:
            large = largest_members(cells)[cells.of_row]
            if large.any():
                rows = large & _perhaps_totals(labels)[member]
                yield from finding(rows, "the label says so, and it is the largest")
            for other, names in self.others.items():
                if 2 * len(names.values) > len(labels.values):  # it names them, and does not class
                    codes = names.codes + 1
                    rows = _matching(names, _SURELY_TOTAL)[codes]
                    rows |= large & _perhaps_totals(names)[codes]
                    rows &= 2 * len(np.unique(member[rows])) < len(labels.values)
                    said = listed(names.values[np.unique(codes[rows]) - 1])
                    yield from finding(rows, f"its {other!r} is {said}")
        reason = "its counts are the sum of the others'"
        sums = sums_of_the_rest(cells, 1) | sums_with_hidden_parts(cells)
        yield from finding(sums[cells.of_row], reason)
        for other, within in self.others.items():
            if len(within.values) <= _MOST_GROUPS:
                cells = Cells.of(self._joint(keys | {other: within}), member, self.tally)
                rows = sums_of_the_rest(cells, 10 * len(self.others))[cells.of_row]
                yield from finding(rows, f"{reason} with the same {other!r}")

    def _shortfall(self, cells: Cells, rows: Booleans) -> str:
        """Say where the providers add up to much less than their total."""
        own = np.unique(cells.of_row[rows])
        own = own[cells.tally.size[own] > 0]
        share = cells.others.size[own] / cells.tally.size[own]
        if not self.groups or not len(own) or np.median(share) < 0.9 or share.min() > 0.75:
            return ""
        short = one_each(cells.of_row, np.arange(len(rows)))[own[share <= 0.75]]
        places = zip(
            *(each.values[each.codes[short]].tolist() for each in self.groups.values()), strict=True
        )
        where = " and ".join(map(repr, self.groups))
        return (
            f" The providers hold as little as {share.min():.0%} of it for some {where}, so check "
            f"those: {listed(place if place[1:] else place[0] for place in places)}."
        )

    def _among_categories(
        self, name: str, labels: Labels, group: Integers
    ) -> Iterator[tuple[Booleans, str]]:
        if len(labels.values) < 2:
            return
        member, kinds = labels.codes + 1, ["", *labels.values.tolist()]
        cells = Cells.of(group, member, self.tally)
        for whole, parts in sums_of_categories(cells).items():
            added = listed([kinds[at] for at in parts])
            sentence = f"In column {name!r}, {kinds[whole]!r} is the sum of {added}."
            has_parts = np.bincount(group, np.isin(member, parts))[group] > 0
            if alone := int(((member == whole) & ~has_parts & (self.tally.size > 0)).sum()):
                sentence += f" To keep its {counted(alone, 'row')} without parts, remove the parts."
            yield member == whole, sentence
        # Hidden counts and unlisted categories leave a total a little above the sum of the rest.
        for whole in np.flatnonzero(_matching(labels, _ALL_CATEGORIES)).tolist():
            own, rest = cells.tally, cells.others
            covers = (own.size >= rest.size) & (own.most >= rest.least)
            among = (cells.member == whole) & (own.size > 0) & (cells.peers >= 2)
            near = rest.size[among].sum() > 0.7 * own.size[among].sum()
            if near and covers[among].mean() > 0.95:
                yield member == whole, f"In column {name!r}, {kinds[whole]!r} holds all the others."


def _perhaps_totals(labels: Labels) -> Booleans:
    """Among countries, England is one more. Among hospitals it is their total."""
    countries = _matching(labels, _COUNTRY)
    are_peers = countries.sum() > 1 and 2 * countries.sum() >= len(labels.values)
    return _matching(labels, _PERHAPS_TOTAL) & ~(countries & are_peers)


def _matching(labels: Labels, pattern: re.Pattern[str]) -> Booleans:
    """Return which labels match, less any punctuation. The first place is a blank's."""
    found = np.zeros(len(labels.values) + 1, bool)
    if labels.values.dtype.kind not in "biufmM":
        texts = labels.values.astype(str)
        for at in np.flatnonzero(texts.str.contains(r"^\D*$|[A-Za-z]{3}")).tolist():  # not codes
            words = re.sub(r"((?<=.)\(.*\)|[\W_])+", " ", folded(texts[at]))
            found[at + 1] = bool(pattern.fullmatch(words.strip()))
    return found
