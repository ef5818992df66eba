"""Turn flags into Python's arguments, reading those whose values have parts."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import typer

from bayesprov.cli.flags import PriorFlags, options_of
from bayesprov.errors import DataError
from bayesprov.formula.covariates import formula_columns, outcome_column
from bayesprov.models.priors import LKJ, Covariance, Priors, UniformMargins, Wishart


def arguments(*groups: Any) -> dict[str, Any]:
    """Return the flags that were given, as keyword arguments. The rest keep Python's defaults."""
    given: dict[str, Any] = {}
    for group in groups:
        for field, value in asdict(group).items():
            if value is getattr(type(group), field, None):  # its default
                continue
            if (name := field.removesuffix("_for").removeprefix("show_")) in given:
                flag = f"--{name.replace('_', '-')}"
                raise typer.BadParameter(f"Give {flag} or {flag}-for, not both.")
            given[name] = _READERS[field](value) if field in _READERS else value
    return given


def columns_named(*groups: Any) -> list[str]:
    """Return the columns that a model with these flags will look for."""
    names = []
    for group in groups:
        for field, option in options_of(group).items():
            value = getattr(group, field)
            if field == "formula":
                names += [outcome_column(value), *formula_columns(value)]
            elif value and str(option.metavar).startswith("COLUMN"):
                names += _listed(value)
    return names


def priors_from(flags: PriorFlags) -> Priors | None:
    """Return the priors that the flags state, or None if they state none."""
    if flags == PriorFlags():
        return None
    number, family = "a number, such as 0.5", "uniform, lkj:2 or wishart:3,0.01,0.005"
    return Priors(
        flags.prior_intercept,
        _for_all_or_by_name("--prior-coefficient", flags.prior_coefficient, float, number),
        _for_all_or_by_name("--prior-sd", flags.prior_sd, float, number),
        _for_all_or_by_name("--prior-covariance", flags.prior_covariance, _covariance, family),
    )


def _listed(texts: str | Sequence[str]) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts


def _number_or_word(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        return text


def _for_all_or_by_name(
    flag: str, texts: Sequence[str] | None, read: Callable[[str], Any] = str, example: str = ""
) -> Any:
    if not texts:
        return None
    texts, stated = _listed(texts), {}
    for text in texts:
        name, _, value = map(str.strip, text.rpartition("="))  # a term may hold "=" itself
        try:
            stated[name] = read(value)
        except DataError:
            raise
        except ValueError:
            raise DataError(f"{flag} takes {example}, not {value!r}.") from None
    if len(stated) < len(texts) or ("" in stated and len(stated) > 1):
        raise DataError(f"Give {flag} once for all, or once for each name as NAME=VALUE.")
    return stated.get("", stated)


def _covariance(text: str) -> Covariance:
    family, _, numbers = text.lower().partition(":")
    match family, [float(number) for number in numbers.split(",") if numbers]:
        case "uniform", []:
            return UniformMargins()
        case "lkj", [eta]:
            return LKJ(eta)
        case "wishart", [df, diagonal]:
            return Wishart(df, diagonal)
        case "wishart", [df, diagonal, others]:
            return Wishart(df, (diagonal, others))
    raise ValueError(text)


_READERS: dict[str, Callable[[Any], Any]] = {
    **{name: partial(_for_all_or_by_name, f"--{name}") for name in ("label", "link", "noun")},
    "correlation": _number_or_word,
    "cuts": lambda text: [_number_or_word(share) for share in text.split(",")],
    "mundlak": lambda names: names == ["all"] or names,
    "weights": partial(_for_all_or_by_name, "--weights", read=_number_or_word),
}
