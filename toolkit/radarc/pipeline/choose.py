"""The default recipe: the methods that lose least, and int16 where int8 still falls short."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any, get_args

from radarc.ir.graph import sample_count
from radarc.pipeline.judges import Quality, probe_error
from radarc.pipeline.problem import Problem
from radarc.progress import announce
from radarc.quantize.plans import promotions
from radarc.quantize.recipe import RangeMethod, Recipe
from radarc.quantize.sensitivity import Sensitivity

# The methods are tried from the usual best onwards. A later one must gain this share of the error,
# which is more than luck gives on so few samples.
_REAL_GAIN = 0.1
_WORTH_INT16 = 0.2
_LARGE_MACS = 3e10  # for one pass over the samples; a large model is calibrated in one form only


@dataclass(frozen=True)
class Choice:
    recipe: Recipe
    findings: dict[str, Any] = field(default_factory=dict)  # for the report


def best_methods(problem: Problem) -> Choice:
    """In plain int8."""

    def find() -> list[dict[str, Any]]:
        announce("Comparing ways to quantize")
        samples = sample_count(problem.quantizer.samples)
        is_large = samples * problem.quantizer.graph.macs > _LARGE_MACS
        # Fitting the layers is slow, and gains about as much with any ranges.
        rough = [
            problem.base.but(equalize=equalize, ranges=ranges, correct_bias=False)
            for equalize, ranges in product(
                (True,) if is_large else (True, False), get_args(RangeMethod)
            )
        ]
        tried = list(map(attempt, rough))
        best = Recipe(**_least(tried)["recipe"]).but(correct_bias=True)
        nearest = attempt(best)  # The usual winner comes last, so that its variant is kept.
        return [*tried, attempt(best.but(rounding="compensated")), nearest]

    def attempt(recipe: Recipe) -> dict[str, Any]:
        error = probe_error(problem.judge, problem.variant(recipe).graph)
        return {"recipe": recipe.fields, "error": error}

    tried = problem.remembered(("methods",), find)
    return Choice(Recipe(**_least(tried[-2:])["recipe"]), {"methods": tried})


def _least(tried: list[dict[str, Any]]) -> dict[str, Any]:
    """The first of those that are about the best."""
    least = min(own["error"] for own in tried)
    return next(own for own in tried if own["error"] <= least * (1 + _REAL_GAIN))


def activation_errors(problem: Problem, recipe: Recipe) -> dict[str, float]:
    def find() -> dict[str, float]:
        graph, judge = problem.quantizer.prepared(recipe)[0], problem.judge
        rough = problem.quantizer.integer(recipe.but(correct_bias=False, rounding="nearest"))
        return Sensitivity(graph, judge.probe, judge.error).of_activations(rough)

    return problem.remembered(("activations", recipe), find)


def wider_recipes(problem: Problem, recipe: Recipe) -> Iterator[Recipe]:
    layers = promotions(problem.quantizer.graph, activation_errors(problem, recipe))
    return (recipe.but(int16=own) for own in layers)


def assessed(problem: Problem, recipe: Recipe) -> Quality:
    def find() -> Quality:
        graph = problem.variant(recipe).graph
        return problem.judge.assess(graph, graph.predict)

    return problem.remembered(("quality", recipe), find)


def default_choice(problem: Problem) -> Choice:
    plain = best_methods(problem)
    rungs = [(plain.recipe, first := assessed(problem, plain.recipe))]
    if not first["falls_short"]:
        return plain
    announce("Plain int8 falls short on validation data; trying int16 in the most sensitive layers")
    for recipe in wider_recipes(problem, plain.recipe):
        rungs.append((recipe, assessed(problem, recipe)))
        if not rungs[-1][1]["falls_short"]:
            break
    # Where nothing is good enough, a slower model has to be clearly better.
    enough = (1 + _WORTH_INT16) * min(quality["error"] for _, quality in rungs)
    good = [rung for rung in rungs if not rung[1]["falls_short"]]
    recipe, quality = (good or [rung for rung in rungs if rung[1]["error"] <= enough])[0]
    errors = activation_errors(problem, plain.recipe)
    findings = {
        "promotion": {"before": first, "after": quality},
        "sensitivity": {name: {"int8": error} for name, error in errors.items()},
    }
    return Choice(recipe, plain.findings | findings)
