"""A formula of `data.derive` or `data.where` as a tree. Python's parser reads it, and nothing ever runs it.

A tree is a number, a column's name, or `(operation, *operands)` with a key of `formulas.OPERATIONS`. Every value in it
is a number: a condition is 1 or 0, a date its seconds, and a category the place of its level in the column's spellings.
"""

import ast
import re
from bisect import bisect_right
from collections.abc import Callable, Mapping
from itertools import accumulate
from typing import Any, NamedTuple

from . import UserError
from .cells import Notation, plain_text, written
from .columns.base import Column
from .columns.number import LARGEST
from .levels import TRUTH, Levels
from .times import DAY, DateSpelling

LONGEST = 2000  # characters
DEEPEST = 100  # operations within each other; a sum has one for each +
_MOST_NODES = 10_000  # `a < b < c` and `b in [...]` repeat b, so that nested ones multiply
_AROUND = 40  # characters on each side of a fault

Tree = Any
_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?) | (?P<text>'[^']*'|"[^"]*")
    | (?P<word>(?:and|or|not|in|if|else|True|False)\b) | (?P<name>`[^`]+`|[^\W\d]\w*)
    | (?P<sign>\*\*|//|[<>=!]=|[-+*/%<>~&|()\[\],]) | \S""",
    re.VERBOSE,
)
_AS_WORDS = {"&": "and", "|": "or"}  # so they bind more loosely than a comparison, as in DataFrame.eval
_INSTEAD = {"^": "For a power, write **.", "=": "To compare, write ==."}
_INSTEAD |= dict.fromkeys("'\"`", "It is never closed.")
_IN_BACKTICKS = "A name with spaces or signs goes in backticks, as in `body weight`."
_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**"}
_OF_A_NUMBER: dict[str, Callable[[Tree], Tree]] = {
    "abs": lambda x: ("abs", x),
    "sqrt": lambda x: ("sqrt", x),
    "exp": lambda x: ("exp", x),
    "log": lambda x: ("log", x),
    "log10": lambda x: ("log10", x),
    "log1p": lambda x: ("log", ("+", x, 1.0)),
    "floor": lambda x: ("floor", x),
    "ceil": lambda x: ("-", 0.0, ("floor", ("-", 0.0, x))),
}
_OF_SEVERAL = ("min", "max", "fillna")
_FUNCTIONS = (*_OF_A_NUMBER, *_OF_SEVERAL, "isna")


class Term(NamedTuple):
    tree: Tree
    kind: str  # number, condition, date, category, or text, whose tree is that text
    column: Column | None = None  # whose levels or time zone it has


class Formula:
    """`key` is the setting that holds the text."""

    def __init__(self, key: str, text: str) -> None:
        if len(text) > LONGEST:
            raise UserError(f"{key} has {len(text):,} characters; the limit is {LONGEST:,}. Derive its parts first.")
        self.key, self.text = key, re.sub(r"\s", " ", text)
        self._tokens = list(_TOKEN.finditer(self.text))
        words = [self._for_python(token) for token in self._tokens]
        self._starts = [0, *accumulate(len(word) + 1 for word in words)]
        try:
            self.root = ast.parse(" ".join(words), mode="eval").body
        except SyntaxError as error:
            if "nested" in error.msg:
                raise self.too_deep() from None
            place = error.offset - 1 if error.offset else self._starts[-1]
            raise self.fault(place, f"This cannot be read. Check its operators and brackets. {_IN_BACKTICKS}") from None
        except (RecursionError, MemoryError):
            raise self.too_deep() from None
        called = {node.func for node in ast.walk(self.root) if isinstance(node, ast.Call)}
        names = [node for node in ast.walk(self.root) if isinstance(node, ast.Name) and node not in called]
        self.names = {self.word(node): node for node in sorted(names, key=lambda node: node.col_offset)}

    def _for_python(self, token: re.Match[str]) -> str:
        """Names and texts are looked up again by their place, so Python's rules for them do not apply."""
        if not token.lastgroup:
            advice = _INSTEAD.get(token[0], f"{_IN_BACKTICKS} A function is written as in log(x).")
            raise self._fault_at(token.start(), f"{token[0]!r} cannot stand here. {advice}")
        return {"name": "x", "text": "''"}.get(token.lastgroup) or _AS_WORDS.get(token[0], token[0])

    def word(self, node: ast.expr) -> str:
        """A name or a text, without its quotes."""
        word = self._tokens[bisect_right(self._starts, node.col_offset) - 1][0]
        return word[1:-1] if word[0] in "'\"`" else word

    def fault(self, where: ast.expr | int, words: str) -> UserError:
        place = bisect_right(self._starts, where if isinstance(where, int) else where.col_offset) - 1
        return self._fault_at(self._tokens[place].start() if place < len(self._tokens) else len(self.text), words)

    def _fault_at(self, place: int, words: str) -> UserError:
        start = max(0, place - _AROUND)
        return UserError(f"In {self.key}: {words}\n  {self.text[start : place + _AROUND]}\n  {' ' * (place - start)}^")

    def too_deep(self) -> UserError:
        return UserError(f"{self.key} has over {DEEPEST} operations within each other. Derive its parts first.")


class Parser:
    """Gives each part of a formula its kind, and refuses what is not listed here."""

    def __init__(self, formula: Formula, terms: Mapping[str, Term]) -> None:
        """`terms` has each name that the formula may use, as plain text."""
        self._formula, self._terms = formula, terms
        self._depth = self._nodes = 0
        self.levels: dict[tuple[str, str], str] = {}  # by column and level, as the formula writes it

    def value(self) -> Term:
        root = self._formula.root
        term = self._term(root)
        if term.kind == "date":
            raise self._formula.fault(root, "This gives a date. Subtract another, for the days between them.")
        return term if term.kind == "condition" else Term(self._as_number(term, root), "number")

    def conditions(self) -> list[Tree]:
        """Those that must all hold."""
        trees = [self._condition(self._formula.root)]
        while joined := [tree for tree in trees if isinstance(tree, tuple) and tree[0] == "and"]:
            trees = [part for tree in trees for part in (tree[1:] if tree in joined else [tree])]
        return trees

    def _term(self, node: ast.expr) -> Term:
        self._depth, self._nodes = self._depth + 1, self._nodes + 1
        if self._depth > DEEPEST + 1 or self._nodes > _MOST_NODES:
            raise self._formula.too_deep()
        term = self._allowed(node)
        self._depth -= 1
        return term

    def _allowed(self, node: ast.expr) -> Term:
        match node:
            case ast.Name():
                return self._terms[plain_text(self._formula.word(node))]
            case ast.Constant(str()):
                return Term(self._formula.word(node), "text")
            case ast.Constant(int(value) | float(value)) if abs(value) < LARGEST:
                return Term(float(value), "condition" if isinstance(value, bool) else "number")
            case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
                return Term(_not(self._condition(operand)), "condition")
            case ast.UnaryOp(op, operand):
                sign, tree = -1.0 if isinstance(op, ast.USub) else 1.0, self._as_number(self._term(operand), operand)
                return Term(sign * tree if isinstance(tree, float) else ("*", sign, tree), "number")
            case ast.BinOp(left, op, right):
                return self._arithmetic(_ARITHMETIC[type(op)], left, right)
            case ast.BoolOp(op, parts):
                return Term(("and" if isinstance(op, ast.And) else "or", *map(self._condition, parts)), "condition")
            case ast.Compare(first, ops, others):
                return Term(("and", *map(self._comparison, [first, *others], ops, others)), "condition")
            case ast.IfExp(test, yes, no):
                return self._choice("if", [yes, no], self._condition(test))
            case ast.Call(ast.Name() as function, arguments, []):
                return self._call(function, arguments)
        allowed = "numbers, columns, arithmetic, comparisons, `and`, `or`, `not`, `a if b else c` and functions"
        raise self._formula.fault(node, f"This is not allowed. A formula has {allowed}.")

    def _arithmetic(self, sign: str, left: ast.expr, right: ast.expr) -> Term:
        a, b = self._term(left), self._term(right)
        if sign == "-" and {a.kind, b.kind} in ({"date"}, {"date", "text"}):
            end, start = self._alike([left, right], [a, b])
            return Term(("/", ("-", end.tree, start.tree), float(DAY)), "number")
        if sign == "+" and b.kind == "date":
            a, b, left, right = b, a, right, left
        if sign in ("+", "-") and a.kind == "date":
            return a._replace(tree=(sign, a.tree, ("*", self._as_number(b, right), float(DAY))))
        return Term((sign, self._as_number(a, left), self._as_number(b, right)), "number")

    def _comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Tree:
        if isinstance(op, ast.In | ast.NotIn):
            if not (isinstance(right, ast.List | ast.Tuple) and right.elts):
                raise self._formula.fault(right, "After `in` comes a list, such as ['north', 'south'].")
            tree = ("or", *(self._comparison(left, ast.Eq(), item) for item in right.elts))
            return tree if isinstance(op, ast.In) else _not(tree)
        terms = [self._term(left), self._term(right)]
        if isinstance(op, ast.Eq | ast.NotEq):
            tree = self._is_level(*terms) or self._is_level(*terms[::-1])
            tree = tree or ("==", *(term.tree for term in self._alike([left, right], terms)))
            return tree if isinstance(op, ast.Eq) else _not(tree)
        a, b = (term.tree for term in self._alike([left, right], terms))
        return {ast.Lt: ("<", a, b), ast.Gt: ("<", b, a), ast.LtE: ("<=", a, b), ast.GtE: ("<=", b, a)}[type(op)]

    def _is_level(self, term: Term, value: Term) -> Tree:
        """None unless a category is compared with a text or a number."""
        column = term.column
        if not (column and term.kind == "category" and (value.kind == "text" or isinstance(value.tree, float))):
            return None
        level = Levels(column.spellings, column.as_written, Notation()).find(value.tree)
        self.levels[column.name, level] = written(value.tree)
        return "==", term.tree, float(list(column.spellings).index(level) if level in column.spellings else -1)

    def _call(self, function: ast.Name, arguments: list[ast.expr]) -> Term:
        name = self._formula.word(function)
        if name not in _FUNCTIONS:
            raise self._formula.fault(function, f"There is no function {name!r}. There are {', '.join(_FUNCTIONS)}.")
        if len(arguments) < 2 if name in _OF_SEVERAL else len(arguments) != 1:
            wanted = "two or more values of one row" if name in _OF_SEVERAL else "one value"
            raise self._formula.fault(function, f"{name} takes {wanted}.")
        if name in _OF_SEVERAL:
            return self._choice(name, arguments)
        term = self._term(arguments[0])
        if name == "isna" and term.kind != "text":
            return Term(("isna", term.tree), "condition")
        tree = self._as_number(term, arguments[0])
        return Term(_OF_A_NUMBER[name](tree), "number")

    def _choice(self, operation: str, nodes: list[ast.expr], *first: Tree) -> Term:
        """It gives one of these values."""
        terms = self._alike(nodes, list(map(self._term, nodes)))
        kind = terms[0].kind if len({term.kind for term in terms}) == 1 else "number"
        return Term((operation, *first, *(term.tree for term in terms)), kind, terms[0].column)

    def _alike(self, nodes: list[ast.expr], terms: list[Term]) -> list[Term]:
        """All as dates, or all as numbers."""
        pairs = list(zip(terms, nodes, strict=True))
        if date := next((term for term in terms if term.kind == "date"), None):
            return [self._as_date(term, node, date) for term, node in pairs]
        return [
            Term(self._as_number(term, node), "number" if term.kind == "number" else "condition")
            for term, node in pairs
        ]

    def _as_date(self, term: Term, node: ast.expr, beside: Term) -> Term:
        if term.kind == "date":
            return term
        moment = DateSpelling().moment(term.tree) if term.kind == "text" else None
        if not moment:
            raise self._formula.fault(node, "Beside a date, this must be one too, such as '2024-01-31'.")
        zone = beside.column.zone if beside.column else None
        ahead = 0.0 if zone is None else zone if moment.zone is None else moment.zone  # as for a cell
        return beside._replace(tree=float(moment.clock - ahead))

    def _as_number(self, term: Term, node: ast.expr) -> Tree:
        if term.kind in ("number", "condition"):
            return term.tree
        if term.kind == "category" and term.column and is_yes_or_no(term.column):
            return self._is_level(term, Term(1.0, "number"))
        words = {
            "date": "This is a date. Compare it, add days to it, or subtract another date.",
            "text": "A text can be compared only with a column of categories or dates. A name goes in backticks.",
            "category": "This is read as categories, so it can be compared only with values, by ==, != and in.",
        }
        raise self._formula.fault(node, words[term.kind])

    def _condition(self, node: ast.expr) -> Tree:
        term = self._term(node)
        if term.kind != "number":
            return self._as_number(term, node)
        column = term.column
        if column and column.whole and {column.minimum, column.maximum} <= {0, 1}:
            return _not(("==", term.tree, 0.0))
        raise self._formula.fault(node, "This is a number, where a condition such as age >= 18 belongs.")


def is_yes_or_no(column: Column) -> bool:
    return bool(column.spellings) and all(plain_text(level) in TRUTH for level in column.spellings)


def _not(tree: Tree) -> Tree:
    return "-", 1.0, tree
