"""The facts about a model and its fit that are not draws. All of them are plain JSON values."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from bayesprov.data.design import Link
from bayesprov.data.encoding import Encoded
from bayesprov.sampling.convergence import Diagnosis


@dataclass(frozen=True)
class About:
    model: str
    formula: str
    link: Link
    rows: int
    units: dict[str, int]  # by level, outermost first
    strata: int
    options: dict[str, Any]  # the model's other arguments, by name
    notes: tuple[str, ...]  # what was left out, censored or imputed
    fixed: tuple[str, ...] = ()
    higher_is_better: tuple[bool, ...] = ()  # by stratum
    priors: dict[str, str] = field(default_factory=dict)
    correlation_prior_sds: dict[str, list[float]] = field(default_factory=dict)
    sampler: str | None = None
    seed: int | None = None
    diagnosis: Diagnosis | None = None
    reported: dict[str, Any] = field(default_factory=dict)  # a command's options and scores

    @classmethod
    def of(
        cls, model: str, formula: str, encoded: Encoded, options: dict[str, Any], **more: Any
    ) -> Self:
        design = encoded.design
        units = {level.name: level.size for level in design.levels}
        shape = (len(design.outcome), units, len(design.strata))
        return cls(model, formula, design.link, *shape, options, encoded.notes, **more)

    @property
    def levels(self) -> tuple[str, ...]:
        return tuple(self.units)

    @property
    def random_levels(self) -> tuple[str, ...]:
        return self.levels[len(self.fixed) :]

    def with_priors(self, texts: dict[str, str], correlation_sds: dict[str, list[float]]) -> Self:
        return replace(self, priors=texts, correlation_prior_sds=correlation_sds)

    def with_sampling(self, sampler: str, seed: int, diagnosis: Diagnosis) -> Self:
        return replace(self, sampler=sampler, seed=seed, diagnosis=diagnosis)

    def lines(self) -> list[str]:
        """Describe the model and its data in a few lines."""
        sizes = [f"{self.rows:,} rows"]
        for level, count in self.units.items():
            sizes.append(f"{count:,} {level} {'fixed effects' if level in self.fixed else 'units'}")
        if self.strata > 1:
            sizes.append(f"{self.strata} strata")
        return [f"{self.model}: {self.formula} ({self.link})", ", ".join(sizes), *self.notes]
