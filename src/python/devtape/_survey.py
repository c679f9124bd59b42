"""Finding the kernels of a preprocessed file, and the names of their structs' fields."""

from typing import NamedTuple

from . import _effects, _raw_reads
from ._tokens import (
    Declaration,
    Declarator,
    Tokens,
    after_group,
    declarations,
    declarators,
    tokenize,
    user_text,
)

# What binding.h makes of DT_KERNEL for a survey.
_KERNEL = "dti_py_surveyed"
_NO_FIELD = ("static", "using", "typedef", "friend", "template", "static_assert", "_Static_assert")


class Found(NamedTuple):
    """A kernel of the file."""

    name: str
    namespaces: tuple[str, ...]
    args_type: str
    fields: list[Declarator]
    flaw: str  # why Python can't call it, or ""
    effect: str  # why it may compute something else when it runs again, or ""
    read_raw: list[str]  # the fields whose gradients it loses


def _type_name(tokens: Tokens) -> str:
    """The last name in a type, without namespaces and a template's arguments."""
    return (tokens[: tokens.index("<")] if "<" in tokens else tokens)[-1]


def _index_types(file: list[Declaration]) -> dict[str, list[Declaration]]:
    """For each name: its struct from the list of bases on, or the one name that it stands for."""
    types: dict[str, list[Declaration]] = {}
    for declared in file:
        tokens, names, meaning = declared.tokens, [], declared.tokens
        if "{" in tokens and ("struct" in tokens or "class" in tokens):
            brace = tokens.index("{")
            colon = tokens.index(":") if ":" in tokens[:brace] else brace
            end = after_group(tokens, brace)
            names, meaning = [tokens[colon - 1], *tokens[end : end + 1]], tokens[colon:end]
        elif tokens[:1] == ["typedef"] and len(tokens) > 2:
            names, meaning = [tokens[-1]], [_type_name(tokens[:-1])]
        elif tokens[:1] == ["using"] and tokens[2:3] == ["="]:
            names, meaning = [tokens[1]], [_type_name(tokens[3:])]
        for name in names:
            if meaning != [name]:
                types.setdefault(name, []).append(declared._replace(tokens=meaning))
    return types


def _fields(
    name: str, scope: tuple[str, ...], types: dict[str, list[Declaration]], depth: int = 0
) -> list[Declarator] | None:
    if name not in types or depth > 16:
        return None
    nearest = max(types[name], key=lambda d: (scope[: len(d.namespaces)] == d.namespaces, d[0]))
    tokens = nearest.tokens
    if "{" not in tokens:
        return _fields(tokens[0], nearest.namespaces, types, depth + 1)
    brace = tokens.index("{")
    fields = _fields(_type_name(tokens[:brace]), scope, types, depth + 1) if brace else []
    if fields is None or "," in tokens[:brace]:
        return None
    for _, member, body in declarations(tokens[brace + 1 : -1]):
        member = member[2:] if member[0] in ("public", "private", "protected") else member
        is_method = (
            "(" in member and member[member.index("(") + 1] != "*" and "=" not in member[:-2]
        )
        if member and body is None and member[0] not in _NO_FIELD and not is_method:
            fields += declarators(member)
    return fields


def survey(preprocessed: str) -> dict[str, Found]:
    own = list(declarations(tokenize(user_text(preprocessed, False))))
    types, kernels = _index_types(own), {}
    for namespaces, head, body in own:
        if body is None or _KERNEL not in head:
            continue
        name, _, *args_type = head[head.index(_KERNEL) + 2 : -1]
        if _type_name(args_type) not in types:
            types = _index_types(list(declarations(tokenize(user_text(preprocessed, True)))))
        fields = _fields(_type_name(args_type), namespaces, types)
        odd = [field.name for field in fields or [] if not field.is_plain]
        flaw = f"the field '{odd[0]}' has a type that Python can't fill" if odd else ""
        if not fields:
            flaw = f"'{' '.join(args_type)}' must be a struct whose fields are in plain sight"
        effect = _effects.find(body, own)
        raw = _raw_reads.find(body, own, [field.name for field in fields or []])
        kernels[name] = Found(
            name, namespaces, " ".join(args_type), fields or [], flaw, effect, raw
        )
    return kernels
