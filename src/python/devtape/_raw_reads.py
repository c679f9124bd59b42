"""Finding arrays whose gradient a kernel loses, since it computes with `a->field.value[i]`.

A raw read is right in a condition or an index, and beside a load of the same array. So this names
only an array that is never loaded, and whose numbers it can follow into a variable or a result.
Wherever the text leaves a doubt, the kernel counts as right.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ._tokens import Declaration, Tokens, after_group, declarators, outermost, split

_COMPUTES = re.compile(r"dt_(\w+_)?(const|scale|shift|rsub|rdiv|weighted_sum)")
_LOADS = re.compile(r"dt_\w*(load|_range|matvec|sample)\w*")
_NEVER_LOADS = re.compile(r"dt_\w*(peek|store|atomic|scatter)\w*")
_SMOOTH = re.compile(r"(a?(sin|cos|tan)h?|exp(2|m1)?|log(2|10|1p)?|r?sqrt|cbrt|pow|erf|fabs|fma)f?")
_INTEGER = re.compile(r"_Bool|bool|char|short|int|long|unsigned|\w+_t")
_REALS = {"dt_real", "float", "double"}
_ASSIGNMENTS = {"=", "+=", "-=", "*=", "/="}
_TESTS = {"<", ">", "<=", ">=", "==", "!=", "!", "&&", "||", "?"}


class _Place(NamedTuple):
    """The tokens of an expression in a function."""

    function: str
    first: int
    end: int


class _Context(NamedTuple):
    """What stands around an expression, up to a comma or to the brackets that enclose it."""

    left: Tokens
    right: Tokens
    group: _Place  # those brackets, with the name of their call
    callee: str  # "" for plain parentheses, and the bracket itself for other brackets
    argument: int


class _Kernel:
    """Its body under the name "", and the functions that it may call."""

    def __init__(self, body: Tokens, file: list[Declaration]) -> None:
        functions: dict[str, list[Declaration]] = {}
        waiting = list(body)
        for declared in file:
            if declared.body is None:
                waiting += declared.tokens
            else:
                name = declared.tokens[declared.tokens.index("(") - 1]
                functions.setdefault(name, []).append(declared)
        self.bodies: dict[str, Tokens] = {"": ["{", "{", *body, "}", "}"]}
        self.parameters: dict[str, list[Tokens]] = {}
        self.real_functions: set[str] = set()
        while waiting:
            name = waiting.pop()
            overloads = functions.pop(name, [])
            for number, (_, head, text) in enumerate(overloads):
                # The text does not tell which overload a call means, so no name leads to one.
                key, start = f"{name} {number}" if overloads[1:] else name, head.index("(")
                self.bodies[key] = ["{", "{", *(text or []), "}", "}"]
                self.parameters[key] = split(head[start + 1 : after_group(head, start) - 1], ",")
                self.real_functions |= set() if _REALS.isdisjoint(head[:start]) else {key}
                waiting += text or []

    def uses(self, function: str, name: str) -> list[_Place]:
        body = self.bodies[function]
        found = [at for at, word in enumerate(body) if word == name]
        return [_Place(function, at, at + 1) for at in found if body[at - 1] not in (".", "->")]

    def members(self, name: str) -> Iterator[_Place]:
        for function, body in self.bodies.items():
            for at, word in enumerate(body):
                if word == name and body[at - 1] in (".", "->"):
                    yield _Place(function, at - 2, at + 1)

    def context(self, place: _Place) -> _Context:
        body, opening, depth = self.bodies[place.function], place.first - 1, 0
        while depth or body[opening] not in ("(", "[", "{"):
            depth += (body[opening] in (")", "]", "}")) - (body[opening] in ("(", "[", "{"))
            opening -= 1
        end = after_group(body, opening)
        before = split(split(body[opening + 1 : place.first], ";")[-1], ",")
        right = split(split(body[place.end : end - 1], ";")[0], ",")[0]
        name = body[opening - 1]
        called = body[opening] == "(" and name.isidentifier() and name != "return"
        callee = name if called else body[opening].strip("(")
        group = _Place(place.function, opening - called, end)
        return _Context(before[-1], right, group, callee, len(before) - 1)

    def parameter(self, context: _Context, types: set[str]) -> list[_Place] | None:
        """The uses of the parameter that an argument goes to, if it has one of these types."""
        for words in self.parameters.get(context.callee, [])[context.argument :][:1]:
            if not types.isdisjoint(words):
                return self.variable(context.callee, declarators(words)[0].name, 0)
        return None

    def local(self, function: str, name: str, types: set[str]) -> list[_Place] | None:
        """The uses of a variable, if it is declared with one of these types."""
        body = self.bodies[function]
        for at, word in enumerate(body):
            if word in types and body[at + 1] not in (")", ">"):
                declared = declarators(split(body[at:], ";")[0])
                if name in [declarator.name for declarator in declared]:
                    return self.variable(function, name, 1)
        return None

    def variable(self, function: str, name: str, most_assignments: int) -> list[_Place] | None:
        """A name that is assigned more often may stand for something else by then."""
        body, uses = self.bodies[function], self.uses(function, name)
        reads = [use for use in uses if body[use.end] not in _ASSIGNMENTS]
        return reads if sum(body[use.end] == "=" for use in uses) <= most_assignments else None


def _raw_reads(kernel: _Kernel, field: str) -> list[_Place]:
    """Those of the field under any of its names; none if it may be loaded."""
    waiting, raw = list(kernel.members(field)), []
    for place in waiting:
        body, context = kernel.bodies[place.function], kernel.context(place)
        following: list[_Place] | None = []
        if body[place.end] == ".":
            member = place._replace(end=place.end + 2)
            raw += [member] if body[place.end + 1] == "value" else []
            following = [member] if body[place.end + 1] == "array" else []
        elif context.callee.startswith("dt_"):
            # A vector's x and a quaternion's w are members too.
            is_member = body[place.first + 1] == "." and not _LOADS.fullmatch(context.callee)
            following = [] if is_member or _NEVER_LOADS.fullmatch(context.callee) else None
        elif not context.callee:
            following = [context.group]
        elif context.left[-1:] == ["="] and len(context.left) > 1 and not context.right:
            following = kernel.local(place.function, context.left[-2], {"dt_array", "dt_tensor"})
        else:
            following = kernel.parameter(context, {"dt_array", "dt_tensor"})
        if following is None:
            return []
        waiting += [other for other in following if other not in waiting]
    return raw


def _only_decides(context: _Context) -> bool:
    """Whether the number is compared, or made an integer."""
    left, right = split(context.left, "?")[-1], split(context.right, ":")[0]
    operators = [side[at] for side in (left, right) for at in outermost(side)]
    return not _TESTS.isdisjoint(operators) or any(map(_INTEGER.fullmatch, context.left))


def _is_computed_with(kernel: _Kernel, waiting: list[_Place]) -> bool:
    for place in waiting:
        context = kernel.context(place)
        left, following = context.left, None
        assigned = [at for at in outermost(left) if left[at] in _ASSIGNMENTS]
        if _only_decides(context):
            continue
        if assigned and context.callee == "{":
            target = [left[at] for at in outermost(left[: assigned[-1]])]
            if target[-3:] == [".", "value", "["]:
                return True
            if target[-2:-1] not in (["."], ["->"]):
                following = kernel.local(place.function, target[-1], _REALS)
        elif "return" in left and place.function in kernel.real_functions:
            following = [
                use._replace(end=after_group(body, use.end))
                for function, body in kernel.bodies.items()
                for use in kernel.uses(function, place.function)
            ]
        elif _COMPUTES.fullmatch(context.callee):
            return True
        elif context.callee in kernel.parameters:
            following = kernel.parameter(context, _REALS)
        elif not context.callee or _SMOOTH.fullmatch(context.callee):
            following = [context.group]
        waiting += [other for other in following or [] if other not in waiting]
    return False


def find(kernel_body: Tokens, file: list[Declaration], fields: list[str]) -> list[str]:
    """Those of the fields that would get a gradient of 0, although the results depend on them."""
    # A method could load a field by its bare name.
    if any(d.body is None and {"dt_thread", "{"} <= set(d.tokens) for d in file):
        return []
    kernel = _Kernel(kernel_body, file)
    if not any("value" in body for body in kernel.bodies.values()):
        return []
    return [field for field in fields if _is_computed_with(kernel, _raw_reads(kernel, field))]
