"""A launch recipe as a C function, which fills in launcher.h's `TwPlan`."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any

from .. import _C
from ._text import string

_OPERATORS = {
    "or": "||",
    "and": "&&",
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}

#: CUtensorMapDataType, and the bits of an element.
_ELEMENTS = {
    "i8": (0, 8),
    "i16": (1, 16),
    "u32": (2, 32),
    "i32": (3, 32),
    "u64": (4, 64),
    "i64": (5, 64),
    "f16": (6, 16),
    "f32": (7, 32),
    "f64": (8, 64),
    "bf16": (9, 16),
}
_PADDED_FP4 = (14, 4)


def assumed(recipe: dict[str, Any]) -> set[str]:
    """The optimisations that some launch may have to do without."""
    maps = [each for variant in recipe["variants"] for each in variant.get("maps", ())]
    names = {each["optimization"] for each in recipe.get("assumptions", ())}
    return names | {each["chosen_by"] for each in maps if each.get("chosen_by")}


def plan_function(name: str, recipe: dict[str, Any]) -> Iterator[str]:
    yield f"static bool {name}(TwFacts *f, TwPlan *plan) {{"
    for assumption in recipe.get("assumptions", ()):
        yield f"  if (!twHolds(f, {expression(assumption['holds'])})) return false;"
    for variant in recipe["variants"]:
        guards = " && ".join(f"twHolds(f, {expression(guard)})" for guard in variant["guards"])
        yield f"  if ({guards}) {{" if guards else "  {"
        yield from (f"    {line}" for line in _variant(recipe, variant))
        yield "  }"
    yield "}"


def expression(text: str) -> str:
    """C that reads the `TwFacts *f`."""
    return _translate(json.loads(_C.expression_tree(text)))


def _translate(tree: Any) -> str:
    match tree:
        case int(number):
            return f"INT64_C({number})"
        case ["parameter", number]:
            return f"f->slots[{number}]"
        case ["grid", axis]:
            return f"f->grid[{axis}]"
        case ["processors"]:
            return "f->processors"
        case ["apart", [_, first], [_, second]]:
            return f"twApart(f, {first}, {second})"
        case ["within", [_, number], most]:
            return f"twWithin(f, {number}, {_translate(most)})"
        case ["int32", operand]:
            return f"(int64_t)(int32_t){_translate(operand)}"
    name, left, right = tree[0], _translate(tree[1]), _translate(tree[2])
    if name in _OPERATORS:
        return f"({left} {_OPERATORS[name]} {right})"
    return f"tw{name.title()}({'' if name in ('min', 'max') else 'f, '}{left}, {right})"


def _variant(recipe: dict[str, Any], variant: dict[str, Any]) -> Iterator[str]:
    maps = variant.get("maps", ())
    yield "*plan = (TwPlan)" + _fields(
        threads=variant["threads"],
        sharedBytes=variant["shared_bytes"],
        scratchBytes=variant.get("scratch_bytes", 0),
        takesGrid=int(variant.get("takes_grid", False)),
        cooperative=int(recipe.get("cooperative", False)),
        dependent=int(recipe.get("dependent", False)),
        grid=_list(map(expression, variant["grid"])),
        mapCount=len(maps),
    )
    yield 'if (!twHolds(f, 1)) plan->error = "the grid is larger than a GPU allows";'
    for number, each in enumerate(maps):
        yield f"plan->maps[{number}] = (TwMap){_map(each)}"
        refusal = string(f"the descriptor {each['name']!r} is empty, or is more than TMA can take")
        failure = "return false" if each.get("chosen_by") else f"plan->error = {refusal}"
        yield f"if (!twBinds(f, &plan->maps[{number}])) {failure};"
    yield "return true;"


def _map(given: dict[str, Any]) -> str:
    element = given["element"]
    if given.get("unsigned") and element in ("i32", "i64"):
        element = "u" + element[1:]
    kind, bits = _PADDED_FP4 if given.get("padded_fp4") else _ELEMENTS[element]
    rank = len(given["shape"])
    return _fields(
        type=kind,
        swizzle=[0, 32, 64, 128].index(given.get("swizzle_bytes", 0)),
        fillsNaN=int(given.get("fills_nan", False)),
        rank=rank,
        elementBits=bits,
        isIm2col=int(bool(given.get("lower"))),
        isInferred=int("within" in given),
        address=expression(given["address"]),
        shape=_list(map(expression, given["shape"][::-1])),
        strides=_list(map(expression, given["strides"][::-1])),
        box=_list(given["box"][::-1]),
        steps=_list((given.get("element_strides") or [1] * rank)[::-1]),
        lower=_list(given.get("lower", ())[::-1]),
        upper=_list(given.get("upper", ())[::-1]),
    )


def _fields(**values: object) -> str:
    return "{" + "".join(f"\n        .{name} = {value}," for name, value in values.items()) + "};"


def _list(items: Iterable[object]) -> str:
    return "{" + (", ".join(map(str, items)) or "0") + "}"
