"""Find a family by its name."""

from dataclasses import asdict
from typing import Any

from bayesprov.families.binomial import Binomial
from bayesprov.families.estimate import Estimate, ExactScore
from bayesprov.families.family import Family
from bayesprov.families.links import Link
from bayesprov.families.negative_binomial import NegativeBinomial
from bayesprov.families.normal import Normal
from bayesprov.families.poisson import Poisson

FAMILIES: dict[str, Any] = {
    kind.name: kind for kind in (Binomial, Normal, Poisson, NegativeBinomial, Estimate, ExactScore)
}


def family_for(link: Link) -> Family:
    """Return the family that a link means when nothing else is said."""
    return {"identity": Normal, "log": Poisson}.get(link, Binomial)(link)


def to_json(family: Family) -> dict[str, Any]:
    return {"name": family.name, **asdict(family)}


def from_json(saved: dict[str, Any]) -> Family:
    return FAMILIES[saved["name"]](**{key: saved[key] for key in saved if key != "name"})
