"""Split a formula into its outcome and its terms. formulaic does the algebra and nothing else."""

import ast
import math
import re
from dataclasses import dataclass, field
from functools import lru_cache

from bayesprov import limits
from bayesprov.errors import DataError
from bayesprov.formula.expressions import Column, Node, parse_factor, walk

_QUOTED = re.compile(r"""`[^`]+`|"[^"]*"|'[^']*'""")
_STAND_IN = re.compile(r"_quoted_(\d+)_")
_NAME = r"[^\W\d][\w.]*"
_HIGHEST_ORDER = 4


@dataclass(frozen=True)
class Factor:
    """A column, or a transform of columns, under the name that results show."""

    name: str
    tree: Node = field(compare=False)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(node.name for node in walk(self.tree) if isinstance(node, Column))


type Term = tuple[Factor, ...]


def outcome_of(formula: str) -> str:
    """Return the column on the left of `~`."""
    left, _, quoted = _sides(formula)
    if not re.fullmatch(_NAME, left):
        raise DataError(
            f"The left of {formula!r} must be one column, in `backticks` if its name is unusual. "
            "For counts give trials=, for a label give event=, and compute anything else first."
        )
    return _restored(left, quoted).strip("`")


def terms_of(formula: str) -> tuple[Term, ...]:
    """Return the checked terms on the right of `~`, main effects first, without the intercept."""
    _, right, quoted = _sides(formula)
    return () if right == "1" else _expanded(right, quoted)


def _sides(formula: str) -> tuple[str, str, tuple[str, ...]]:
    """Split at `~`, with a plain name standing in for everything in quotes or backticks."""
    quoted: list[str] = []

    def stand_in(match: re.Match[str]) -> str:
        if match[0] not in quoted:
            quoted.append(match[0])
        return f"_quoted_{quoted.index(match[0])}_"

    sides = _QUOTED.sub(stand_in, formula).split("~") if isinstance(formula, str) else []
    if len(sides) != 2 or not all(side.strip() for side in sides) or _STAND_IN.search(formula):
        raise DataError(
            f'A formula reads "outcome ~ age + sex", or "outcome ~ 1" for no covariates. '
            f"This one is {formula!r}."
        )
    # R's power sign has the wrong precedence in Python.
    return sides[0].strip(), " ".join(sides[1].replace("^", "**").split()), tuple(quoted)


@lru_cache(maxsize=256)
def _expanded(right: str, quoted: tuple[str, ...]) -> tuple[Term, ...]:
    from formulaic import Formula
    from formulaic.errors import FormulaicError

    _check_operators(_without_calls(right))
    try:
        terms = [[factor.expr for factor in term.factors] for term in Formula(right)]
        factors = {text: _factor(text, quoted) for term in terms for text in term if text != "1"}
    except DataError:
        raise
    except (FormulaicError, SyntaxError, ValueError, RecursionError, OverflowError) as error:
        reason = _restored(str(error).splitlines()[0], quoted)
        raise DataError(
            f"The formula {_restored(right, quoted)!r} cannot be read: {reason} "
            "Put column names that hold spaces or signs in `backticks`."
        ) from error
    if ["1"] not in terms:
        raise DataError(
            "The model always has an intercept for each stratum. Take `0 +` or `- 1` out of the "
            "formula."
        )
    limits.check_terms(len(terms) - 1)
    kept = (tuple(dict.fromkeys(factors[text] for text in term if text != "1")) for term in terms)
    return tuple(term for term in kept if term)


def _without_calls(right: str) -> str:
    """Replace each function call by a name, which leaves only the formula's own operators."""
    kept, depth = "", 0
    for character in right:
        if depth or character == "{" or (character == "(" and re.search(r"\w$", kept)):
            kept += "" if depth else "_"
            depth += (character in "({") - (character in ")}")
        else:
            kept += character
    return kept


def _check_operators(algebra: str) -> None:
    if "|" in algebra:
        raise DataError(
            "Provider effects such as (1|hospital) do not go in the formula. Name the columns, "
            'outermost first, with levels=["hospital", "doctor"], and use strata= for effects '
            "that differ by patient group."
        )
    if re.search(r"(?<![\w.])\.(?![\w.])", algebra):
        raise DataError("Name each covariate in the formula: `.` would take in ids as well.")
    if re.search(r"(\w|\(\s*[\w.]+\s*\))\s*\*\*", algebra):
        raise DataError("In a formula, x**2 is x crossed with itself. For a square use I(x**2).")
    if any(int(order) > _HIGHEST_ORDER for order in re.findall(r"\*\*\s*(\d+)", algebra)):
        raise DataError(f"Interactions by ** go up to order {_HIGHEST_ORDER}.")
    # Expanding a long product takes for ever, so its size is checked first.
    for product in re.findall(r"[\w.]+(?:\s*\*\s*[\w.]+)+", algebra):
        limits.check_terms(2 ** (product.count("*") + 1) - 1)
    for summed, order in re.findall(r"\(([^()]*)\)\s*\*\*\s*(\d+)", algebra):
        limits.check_terms(math.comb(summed.count("+") + 1, int(order)))


def _factor(text: str, quoted: tuple[str, ...]) -> Factor:
    plain = ast.Name(text) if re.fullmatch(_NAME, text) else ast.parse(text, mode="eval").body
    syntax = _RestoreNames(quoted).visit(plain)
    factor = Factor(ast.unparse(syntax), parse_factor(syntax))
    if not factor.columns:
        raise DataError(f"{factor.name} in the formula uses no column.")
    return factor


def _restored(text: str, quoted: tuple[str, ...]) -> str:
    return _STAND_IN.sub(lambda match: quoted[int(match[1])], text)


class _RestoreNames(ast.NodeTransformer):
    """Put back what was quoted, and read `age.group` and `np.log` as plain names."""

    def __init__(self, quoted: tuple[str, ...]) -> None:
        self.quoted = quoted

    def visit_Name(self, node: ast.Name) -> ast.expr:
        text = _restored(node.id, self.quoted)
        if text in ("TRUE", "FALSE"):
            return ast.Constant(text == "TRUE")
        return ast.Constant(text[1:-1]) if text[0] in "\"'" else ast.Name(text.strip("`"))

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        text = ast.unparse(node)
        return ast.Name(text.removeprefix("np.")) if re.fullmatch(_NAME, text) else node
