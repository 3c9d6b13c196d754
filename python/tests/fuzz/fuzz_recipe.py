"""Mutates a launch recipe and its expressions, then loads and launches what is accepted."""

import functools
import json
import re

from mutations import ROOT, Mutator, compile_ir, launch

from tilewright import _C

KERNEL = "func.func @kernel(%a: i32, %b: i64, %c: i8, %d: i64, %e: f32) { return }"
VALUES = [("a", "i32", 128), ("b", "i64", -(2**63)), ("c", "i8", 0), ("d", "i64", 2**63 - 1), ("e", "fp32", 0.5)]


@functools.cache
def prepare():
    result = compile_ir(KERNEL, num_warps=1)
    tests = (ROOT / "unittests/Launch/RecipeTest.cpp").read_text()
    expressions = re.findall(r'(?:valueOf|parsed)\("([^"]+)"\)', tests)
    recipe = json.loads(result["recipe"])
    recipe["variants"].insert(0, recipe["variants"][0] | {"guards": ["$0 % 128 == 0"]})
    text = json.dumps(recipe, indent=1)
    return result["stages"]["llir"], text, expressions, Mutator([text], ["null"]), Mutator(expressions, ["$3", "$4"])


def make(rng):
    _, text, expressions, of_recipe, of_expression = prepare()
    if rng.random() < 0.5:
        return of_recipe.mutate(rng, text)
    first, second = (rng.choice(expressions) for _ in range(2))
    expression = of_expression.mutate(rng, rng.choice([first, f"({first}) {rng.choice('+-*/%')} ({second})"]))
    if rng.random() < 0.5:
        return text.replace('"$0 % 128 == 0"', json.dumps(expression))
    return text.replace('"grid.y"', json.dumps(expression))


def run(text, folder):
    try:
        _C.load(_C.SIMULATOR, text, prepare()[0])
        # A launch of a billion programs would be slow, and no fault.
        recipe = json.loads(text)
        for variant in recipe["variants"]:
            variant["grid"] = [f"min({extent}, 3)" for extent in variant["grid"]]
        loaded = _C.load(_C.SIMULATOR, json.dumps(recipe), prepare()[0])
        launch(loaded, (2, 3, 1), VALUES)
    except RuntimeError:
        return False
    return True
