"""Arithmetic and calls written in R's syntax. The text is parsed, and only the given names and functions exist."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from exprkit.errors import InputError, quote_some

_TOKEN = re.compile(
    r"""(?P<literal>"[^"]*"|'[^']*'|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)"""
    r"|`(?P<quoted>[^`]+)`|(?P<name>(?:[^\W\d]|\.)[\w.]*)|\^"
)
_CONSTANTS = {"TRUE": True, "FALSE": False}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def look_up(name: str, known: Mapping[str, Any], kind: str = "name") -> Any:
    """The value of a name, or an error that lists those there are."""
    if name not in known:
        choices = f"The {kind}s are {quote_some(known, 20)}." if len(known) else f"No {kind}s can be used here."
        raise InputError(f"There is no {kind} {name!r}. {choices}")
    return known[name]


def evaluate(text: str, variables: Mapping[str, Any], functions: Mapping[str, Callable[..., Any]]) -> Any:
    """The value of an expression. Names may hold dots, and anything within backticks."""
    names: dict[str, str] = {}

    def as_python(token: re.Match[str]) -> str:
        if token.lastgroup in ("quoted", "name"):
            names[alias := f"v{len(names)}"] = token[token.lastgroup]
            return alias
        return token["literal"] or "**"

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Constant(constant):
                return constant if isinstance(constant, str) else float(constant)  # type: ignore[arg-type]
            case ast.Name(alias):
                return _CONSTANTS[names[alias]] if names[alias] in _CONSTANTS else look_up(names[alias], variables)
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](value(operand))
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](value(left), value(right))
            case ast.Call(ast.Name(alias), arguments, keywords):
                named = {names[str(keyword.arg)]: value(keyword.value) for keyword in keywords}
                return look_up(names[alias], functions, "function")(*map(value, arguments), **named)
        raise SyntaxError("only arithmetic, comparisons and calls are understood")

    try:
        return value(ast.parse(_TOKEN.sub(as_python, text).strip(), mode="eval").body)
    except InputError as error:
        raise InputError(f"In {text!r}: {error}") from None
    except SyntaxError as error:
        raise InputError(f"Cannot read {text!r}: {error.msg}. Put unusual names in backticks.") from None
    except (TypeError, ValueError, KeyError, ArithmeticError) as error:
        raise InputError(f"Cannot compute {text!r}: {error}.") from None
