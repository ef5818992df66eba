"""The facts about a model and its fit that are not draws. All of them can be written as JSON."""

from dataclasses import asdict, dataclass, field, replace
from functools import cache
from importlib.metadata import version
from typing import Any, Self

from bayesprov.data.design import Design, EffectTerm
from bayesprov.data.encoding import Encoded
from bayesprov.data.roles import Roles
from bayesprov.families import catalogue
from bayesprov.families.family import Family
from bayesprov.messages import singular
from bayesprov.sampling.convergence import Diagnosis

_version = cache(version)  # each look-up reads files


@dataclass(frozen=True)
class LevelFacts:
    """An `EffectTerm` without its arrays."""

    name: str
    size: int
    within: str | None = None
    crossed: bool = False
    fixed: bool = False
    details: tuple[str, ...] = ()
    label: str | None = None
    noun: str | None = None
    trait_terms: tuple[str, ...] = ()
    traits: tuple[str, ...] = ()

    @classmethod
    def of(cls, level: EffectTerm) -> Self:
        same = ("name", "size", "within", "crossed", "fixed", "label", "noun", "trait_terms")
        tables = {"details": level.details, "traits": level.traits}
        columns: dict[str, Any] = {k: tuple(t.columns) for k, t in tables.items() if t is not None}
        return cls(**{name: getattr(level, name) for name in same}, **columns)

    @property
    def attributes(self) -> tuple[str, ...]:
        return tuple(name for name in self.details if name != self.label)


@dataclass(frozen=True)
class DischargeFacts:
    """What a readmission fit needs in order to predict, and what its equations found."""

    patient: str
    order: str | None
    method: str
    correlation: Any  # as the user stated it
    patients: int
    non_events: tuple[str, ...] = ()
    working_correlation: float | None = None
    solution: tuple[float, ...] = ()
    robust_se: tuple[float, ...] = ()


@dataclass(frozen=True)
class About:
    model: str
    formula: str
    roles: Roles
    rows: int
    families: tuple[Family, ...]  # by stratum
    effect_terms: tuple[LevelFacts, ...]
    notes: tuple[str, ...]  # what was left out, censored or imputed
    covariates: dict[str, Any] | None = None  # as `Covariates.to_json` gives them
    times: tuple[float, ...] = ()  # of the periods
    higher_is_better: tuple[bool, ...] = ()  # by stratum
    column_totals: tuple[float, ...] = ()  # by which the covariates can be recognised again
    discharges: DischargeFacts | None = None
    # How providers are judged where a call does not say.
    saved_format: int | None = None  # 1 for a fit that was first saved so, whose rules it keeps
    reference: str = "patients"
    weights: str | None = None  # None leaves it to the families
    min_indicators: int = 3
    domains: tuple[Any, ...] = ()  # by stratum
    priors: dict[str, str] = field(default_factory=dict)
    correlation_prior_sds: dict[str, list[float]] = field(default_factory=dict)
    sampler: str | None = None
    scheme: str | None = None  # which tuned sampler: "tree" or "grid"
    why_nuts: str | None = None  # what the tuned samplers do not support
    seed: int | None = None
    diagnosis: Diagnosis | None = None
    acceptance: dict[str, float] = field(default_factory=dict)  # by move of a tuned sampler
    libraries: dict[str, str] = field(default_factory=dict)  # the versions that made the draws
    reported: dict[str, Any] = field(default_factory=dict)  # a command's options and scores

    @classmethod
    def of(cls, model: str, formula: str, encoded: Encoded, **more: Any) -> Self:
        known = {"roles": encoded.roles, "notes": encoded.notes, **_facts_of(encoded.design)}
        return cls(model, formula, covariates=encoded.covariates.to_json(), **known | more)

    def with_design(self, design: Design) -> Self:
        """Return the facts of the same model of other rows."""
        return replace(self, **_facts_of(design))

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"families": [catalogue.to_json(each) for each in self.families]}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        discharges = saved.get("discharges")
        parts = {
            "roles": _record(Roles, saved["roles"]),
            "families": tuple(map(catalogue.from_json, saved["families"])),
            "effect_terms": tuple(_record(LevelFacts, each) for each in saved["effect_terms"]),
            "discharges": discharges and _record(DischargeFacts, discharges),
            "diagnosis": Diagnosis(**saved["diagnosis"]),
        }
        return _record(cls, saved | parts)

    @property
    def family(self) -> Family:
        """The family of a model whose strata all have the same one."""
        (family,) = set(self.families)
        return family

    @property
    def strata(self) -> int:
        return len(self.families)

    @property
    def units(self) -> dict[str, int]:
        """Each level's number of units."""
        return {level.name: level.size for level in self.effect_terms}

    @property
    def levels(self) -> tuple[str, ...]:
        return tuple(self.units)

    @property
    def fixed(self) -> tuple[str, ...]:
        return tuple(level.name for level in self.effect_terms if level.fixed)

    @property
    def random_levels(self) -> tuple[str, ...]:
        return tuple(level.name for level in self.effect_terms if not level.fixed)

    def level(self, name: str) -> LevelFacts:
        return self.effect_terms[self.levels.index(name)]

    def noun(self, level: str) -> str:
        """Return the word for one unit of a level."""
        return self.level(level).noun or singular(level)

    @property
    def outcome(self) -> str:
        """The outcome in words, with its event where the user named one."""
        outcome, event = self.roles.outcome, self.roles.event
        return outcome if event is None else f"{outcome} = {event}"

    def with_priors(self, texts: dict[str, str], correlation_sds: dict[str, list[float]]) -> Self:
        return replace(self, priors=texts, correlation_prior_sds=correlation_sds)

    def with_sampling(self, sampler: str, seed: int, diagnosis: Diagnosis, **more: Any) -> Self:
        used = ("pymc", "nutpie") if sampler == "nuts" else ("numba",)
        more["libraries"] = {name: _version(name) for name in (*used, "numpy", "arviz-stats")}
        return replace(self, sampler=sampler, seed=seed, diagnosis=diagnosis, **more)

    def lines(self) -> list[str]:
        """Describe the model and its data in a few lines."""
        sizes = [f"{self.rows:,} rows"]
        for level in self.effect_terms:
            kind = "fixed effects" if level.fixed else "crossed units" if level.crossed else "units"
            sizes.append(f"{level.size:,} {level.name} {kind}")
        if self.strata > 1:
            sizes.append(f"{self.strata} strata")
        if self.times:
            sizes.append(f"{len(self.times)} periods")
        families = "; ".join(dict.fromkeys(map(str, self.families)))
        if self.roles.event is not None:
            sizes.append(f"the event is {self.outcome}")
        return [f"{self.model}: {self.formula} ({families})", ", ".join(sizes), *self.notes]


def _facts_of(design: Design) -> dict[str, Any]:
    return {
        "rows": len(design.outcome),
        "families": design.families,
        "effect_terms": tuple(map(LevelFacts.of, design.levels)),
        "times": design.times,
    }


def _record[T](kind: type[T], saved: dict[str, Any]) -> T:
    """JSON gives tuples back as lists."""
    return kind(**{k: tuple(v) if isinstance(v, list) else v for k, v in saved.items()})
