"""Recipes measured on the code that they generate."""

import warnings
from collections.abc import Iterable
from typing import Any

from joblib import Parallel, delayed

from radarc.errors import InputError
from radarc.pipeline.built import Built, throwaway_bundle
from radarc.pipeline.problem import Problem
from radarc.progress import announce, console, tracked
from radarc.quantize.recipe import Recipe
from radarc.runtime.build import Toolchain
from radarc.runtime.resources import checked_counts
from radarc.runtime.verify_network import one_input

type Trial = dict[str, Any]  # recipe, quality, flash_bytes, ram_bytes and instructions


def _measure(problem: Problem, recipe: Recipe, tools: Toolchain, name: str) -> Trial:
    source = problem.finish(problem.variant(recipe))
    with throwaway_bundle(name, source, tools.target) as (folder, _):
        built = Built(folder, tools)
        memory = built.memory()
    inputs = one_input(source.graph, source.typical_inputs)
    counts = checked_counts(built.own, source.graph, inputs)
    return {
        "recipe": recipe.fields,
        "quality": problem.judge.assess(source.graph, built.native.infer),
        "flash_bytes": memory["flash_bytes"],
        "ram_bytes": memory["ram_bytes"],
        "instructions": counts.get("infer"),
    }


def _in_worker(
    problem: Problem, recipe: Recipe, tools: Toolchain, name: str
) -> tuple[Recipe, Trial]:
    # Trials run side by side, and their progress would be mixed up.
    was_quiet, console.quiet = console.quiet, True
    try:
        return recipe, _measure(problem, recipe, tools, name)
    except InputError as error:
        return recipe, {"refused": str(error)}
    finally:
        console.quiet = was_quiet


def run_trials(
    problem: Problem, recipes: Iterable[Recipe], tools: Toolchain, name: str, jobs: int = -1
) -> list[Trial]:
    """Each is kept as it ends, so that a later run goes on from there.

    joblib's current backend takes them. Workers need radarc, but no file of this machine.
    """
    wanted = list({recipe.text(): recipe for recipe in recipes}.values())

    def key(recipe: Recipe) -> tuple[object, ...]:
        return "trial", recipe.text(), tools, name

    if missing := [recipe for recipe in wanted if not problem.remembers(key(recipe))]:
        problem.judge.original  # noqa: B018 (found once, and sent along)
        parallel = Parallel(
            jobs if missing[1:] else 1, return_as="generator_unordered", batch_size=1
        )
        results = parallel(delayed(_in_worker)(problem, own, tools, name) for own in missing)
        title = f"Measuring {len(missing)} of {len(wanted)} variants on {tools.target.name}"
        with warnings.catch_warnings():
            # joblib replaces a worker that has grown, as loading PyTorch makes it do.
            warnings.filterwarnings("ignore", "A worker stopped")
            for recipe, trial in tracked(results, title, len(missing)):
                problem.remembered(key(recipe), trial.copy)
    trials = [problem.remembered(key(recipe), dict) for recipe in wanted]
    refusals = [trial["refused"] for trial in trials if "refused" in trial]
    if refusals and len(refusals) == len(trials):
        raise InputError(refusals[0])
    for reason in refusals:
        announce(f"A variant is left out. {reason}")
    return [trial for trial in trials if "refused" not in trial]
