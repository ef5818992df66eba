"""One factor of a formula, such as `log(cost + 1)`, as a tree that can only do arithmetic.

Python's parser reads the text, but nothing is ever passed to `eval`: syntax that has no node
here is refused, so a formula from a saved file cannot run code.
"""

import ast
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.columns.spelling import folded
from bayesprov.columns.values import categories, numbers
from bayesprov.errors import DataError
from bayesprov.formula.transforms import ELEMENTWISE, LEARNERS

type Columns = Mapping[str, pd.Series]
type Learned = dict[str, dict[str, Any]]

_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Not: np.logical_not,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_PAIRWISE: dict[str, Callable[..., Any]] = {"maximum": np.maximum, "minimum": np.minimum}
_FUNCTIONS = ", ".join(sorted(["C", *ELEMENTWISE, *_PAIRWISE, *LEARNERS], key=str.lower))


@dataclass(frozen=True)
class Column:
    name: str


@dataclass(frozen=True)
class Operation:
    function: Callable[..., Any]
    arguments: tuple["Node", ...]


@dataclass(frozen=True)
class IsAmong:
    """Whether a column's label is one of `labels`."""

    column: Column
    labels: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Transform:
    """A call to one of `LEARNERS`. What it learns is kept under `text`."""

    text: str
    function: str
    argument: "Node"
    options: dict[str, Any]


@dataclass(frozen=True)
class Category:
    argument: "Node"
    reference: Any = None


type Node = float | Column | Operation | IsAmong | Transform | Category


def parse_factor(syntax: ast.expr) -> Node:
    """Turn the syntax of a whole factor into a tree, or raise a `DataError`."""
    match syntax:
        case ast.Call(ast.Name("C"), [argument, *options], keywords):
            return Category(_parse(argument), _reference(syntax, options, keywords))
        case ast.Call(ast.Name(name), [_, *_]) if name in LEARNERS:
            return _transform(name, syntax)
    return _parse(syntax)


def walk(node: Node) -> Iterator[Node]:
    """Yield a node and all those under it."""
    yield node
    match node:
        case Operation(_, arguments):
            for argument in arguments:
                yield from walk(argument)
        case IsAmong(inner, _) | Transform(_, _, inner, _) | Category(inner, _):
            yield from walk(inner)


def evaluate(node: Node, columns: Columns, learned: Learned) -> Any:
    """Return a node's numbers. A transform that is not yet in `learned` learns from these rows."""
    match node:
        case Column(name):
            return numbers(columns[name], f"Correct those cells, or use C({name}) for categories.")
        case Operation(function, arguments):
            values = [evaluate(argument, columns, learned) for argument in arguments]
            with np.errstate(all="ignore"):
                result = np.asarray(function(*values), dtype=np.float64)
            for value in values:  # a comparison would turn 0 / 0 into a plain no
                result = np.where(np.isnan(value), np.nan, result)
            return result
        case IsAmong(Column(name), labels):
            codes, kinds = categories(columns[name])
            wanted = {folded(label) for label in labels}
            return np.array([folded(kind) in wanted for kind in kinds], dtype=np.float64)[codes]
        case Transform(text, function, argument, options):
            x = evaluate(argument, columns, learned)
            if not np.isfinite(x).all():
                return x  # the caller names the rows
            if text not in learned:
                try:
                    learned[text] = LEARNERS[function].learn(x, **options)
                except (TypeError, ValueError) as error:
                    raise DataError(f"{text} cannot be computed: {error}.") from error
            return LEARNERS[function].apply(x, **learned[text])
    return node


def _parse(syntax: ast.expr) -> Node:
    match syntax:
        case ast.Name(name):
            return Column(name)
        case ast.Constant(int() | float() as number):
            return float(number)
        case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
            return Operation(_ARITHMETIC[type(operator)], (_parse(left), _parse(right)))
        case ast.UnaryOp(sign, operand) if type(sign) in _ARITHMETIC:
            return Operation(_ARITHMETIC[type(sign)], (_parse(operand),))
        case ast.BoolOp(connective, values):
            return _joined(isinstance(connective, ast.And), [_parse(value) for value in values])
        case ast.Compare(left, comparisons, rights):
            links = zip([left, *rights], comparisons, rights, strict=False)
            return _joined(True, [_comparison(*link) for link in links])
        case ast.Call(ast.Name(name), [argument], []) if name in ELEMENTWISE:
            return Operation(ELEMENTWISE[name], (_parse(argument),))
        case ast.Call(ast.Name(name), [first, second], []) if name in _PAIRWISE:
            return Operation(_PAIRWISE[name], (_parse(first), _parse(second)))
        case ast.Call(ast.Name(name), [_, *_]) if name in LEARNERS:
            if not LEARNERS[name].gives_basis:
                return _transform(name, syntax)
        case ast.Call(ast.Name("offset")):
            raise DataError("A formula has no offset(). Name a column of rates with expected=.")
    raise _not_allowed(
        syntax,
        f"It may hold columns, numbers, arithmetic, comparisons and {_FUNCTIONS}. "
        "Compute anything else as a column first.",
    )


def _joined(every: bool, parts: list[Node]) -> Node:
    function = np.logical_and if every else np.logical_or
    return reduce(lambda first, second: Operation(function, (first, second)), parts)


def _comparison(left: ast.expr, comparison: ast.cmpop, right: ast.expr) -> Node:
    whole = ast.Compare(left, [comparison], [right])
    for side in (left, right):
        if isinstance(side, ast.BinOp) and isinstance(side.op, ast.BitAnd | ast.BitOr):
            raise _not_allowed(whole, "Put each comparison in brackets: (a > 1) & (b < 2).")
    match left, comparison, right:
        case ast.Name(name), ast.Eq() | ast.NotEq(), ast.Constant(str(label)):
            among = IsAmong(Column(name), (label,))
        case ast.Name(name), ast.In() | ast.NotIn(), ast.List(items) | ast.Tuple(items):
            among = IsAmong(Column(name), tuple(map(_literal, items)))
        case _ if type(comparison) in _ARITHMETIC:
            return Operation(_ARITHMETIC[type(comparison)], (_parse(left), _parse(right)))
        case _:
            raise _not_allowed(whole, "Compare with ==, !=, <, <=, >, >= or `in [...]`.")
    return among if isinstance(comparison, ast.Eq | ast.In) else Operation(np.logical_not, (among,))


def _transform(name: str, call: ast.Call) -> Transform:
    signature = inspect.signature(LEARNERS[name].learn)
    named = {str(keyword.arg): _literal(keyword.value) for keyword in call.keywords}
    try:
        options = signature.bind(None, *map(_literal, call.args[1:]), **named).arguments
    except TypeError as error:
        usage = f"It is called as {name}({', '.join(signature.parameters)})."
        raise _not_allowed(call, usage) from error
    del options["x"]
    argument = _parse(call.args[0])
    if not any(isinstance(node, Column) for node in walk(argument)):
        raise _not_allowed(call, "It uses no column.")
    return Transform(ast.unparse(call), name, argument, options)


def _reference(call: ast.expr, options: list[ast.expr], keywords: list[ast.keyword]) -> Any:
    """Read the reference category, as bayesprov, patsy or formulaic spells it."""
    match options, keywords:
        case [], []:
            return None
        case [ast.Call(ast.Name("Treatment" | "contr.treatment"), inner, inner_keywords)], []:
            return _reference(call, inner, inner_keywords)
        case ([value], []) | ([], [ast.keyword("reference" | "ref" | "base", value)]):
            return _literal(value)
    raise _not_allowed(call, 'It is called as C(column) or C(column, reference="label").')


def _literal(syntax: ast.expr) -> Any:
    match syntax:
        case ast.Constant(str() | int() | float() as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
        case ast.List(items) | ast.Tuple(items):
            return [_literal(item) for item in items]
    raise _not_allowed(syntax, "An option must be a number, quoted text or a list of them.")


def _not_allowed(syntax: ast.expr, remedy: str) -> DataError:
    return DataError(f"A formula cannot hold {ast.unparse(syntax)} there. {remedy}")
