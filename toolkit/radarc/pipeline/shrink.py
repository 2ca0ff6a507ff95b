"""Smaller variants of a model, and the most accurate one within a budget."""

from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from radarc.errors import InputError
from radarc.pipeline.budget import Budget
from radarc.pipeline.choose import Choice, best_methods, default_choice
from radarc.pipeline.problem import Problem
from radarc.pipeline.trials import Trial, run_trials
from radarc.progress import announce
from radarc.quantize.plans import Forms, forms, shrunk
from radarc.quantize.recipe import Recipe, layer_names
from radarc.quantize.sensitivity import Sensitivity
from radarc.report.front import is_usable
from radarc.report.text import size_text
from radarc.runtime.build import Toolchain
from radarc.target import Isa

_TUNING_MACS, _TUNING_STEPS = 3e10, (100, 300)  # for one sample, over all the steps
# A first guess at what is no weight, which the trials correct.
_CODE_BYTES, _PIPELINE_BYTES, _LAYER_BYTES = 4 << 10, 12 << 10, 1280
_ROUNDS, _SLACK = 4, 0.05
_AUROC_TIE = 0.2


def weight_errors(problem: Problem) -> dict[str, Any]:
    """What int4 costs in each layer, and each rank."""

    def find() -> dict[str, Any]:
        announce("Measuring each layer's sensitivity")
        graph, samples = problem.quantizer.graph, problem.quantizer.samples
        with threadpool_limits(1):
            own = Sensitivity(graph, problem.judge.probe, problem.judge.error)
            return {
                "int4": own.of_int4(samples),
                "ranks": own.of_ranks(samples) if problem.may_learn else {},
            }

    return dict(problem.remembered(("weights",), find))


def sensitivities(problem: Problem, int8: dict[str, float]) -> dict[str, dict[str, Any]]:
    """By layer, for the report."""
    by_kind = {"int8": int8, **weight_errors(problem)}
    return {
        name: {kind: own[name] for kind, own in by_kind.items() if name in own}
        for name in layer_names(problem.quantizer.graph)
    }


def ways_to_shrink(problem: Problem, isa: Isa) -> list[Forms]:
    """Both means, and each alone: fine-tuning mends more of factoring than its error shows."""
    graph, errors = problem.quantizer.graph, weight_errors(problem)
    ranks = {name: {int(r): e for r, e in own.items()} for name, own in errors["ranks"].items()}
    ways: list[tuple[Any, Any]] = [
        (errors["int4"], ranks),
        ({}, ranks),
        (errors["int4"], {}),
    ]
    return [forms(graph, *way, isa) for way in ways]


def size_of(options: Forms, limit: float) -> int:
    return sum(form.size for form in shrunk(options, limit).values())


def smaller_recipe(
    problem: Problem, start: Recipe, options: Forms, limit: float, steps: int | None
) -> Recipe:
    chosen = shrunk(options, limit)
    recipe = start.but(
        int4=tuple(name for name, form in chosen.items() if form.bits == 4),
        ranks={name: form.rank for name, form in chosen.items() if form.rank},
    )
    usual = int(np.clip(_TUNING_MACS / max(problem.quantizer.graph.macs, 1), *_TUNING_STEPS))
    if not recipe.reshapes:
        return recipe
    # The ranges that suit the original need not suit the new layers, so these clip nothing.
    safe = {"ranges": "min-max", "equalize": True, "rounding": "compensated"}
    return recipe.but(**safe, tuning_steps=usual * problem.may_learn if steps is None else steps)


def most_accurate(trials: list[Trial]) -> Trial:
    """The closest to the original, among those that lose about the least AUROC. A gain is luck."""
    losses = [max(trial["quality"].get("auroc_loss", 0), 0) for trial in trials]
    tied = [t for t, loss in zip(trials, losses, strict=True) if loss <= min(losses) + _AUROC_TIE]
    return min(tied, key=lambda trial: trial["quality"]["error"])


def within_budget(
    problem: Problem, budget: Budget, tools: Toolchain, name: str, steps: int | None
) -> Choice:
    """The default, if that fits: it loses next to nothing, and the others are slower or worse."""
    isa, trials, findings = tools.target.isa, [], {}
    limits = {"budget": {"flash_bytes": budget.flash, "ram_bytes": budget.ram}}
    plain = forms(problem.quantizer.graph, {}, {}, isa)
    start, whole = problem.base, size_of(plain, np.inf)
    overhead = _CODE_BYTES + _PIPELINE_BYTES * problem.has_head + _LAYER_BYTES * len(plain)
    if budget.flash is None or whole <= budget.flash:
        choice, start = default_choice(problem), best_methods(problem).recipe
        trials, findings = run_trials(problem, [choice.recipe], tools, name), choice.findings
        if budget.admits(trials[0]["flash_bytes"], trials[0]["ram_bytes"]):
            return Choice(choice.recipe, findings | limits)
        findings = {key: own for key, own in findings.items() if key != "promotion"}
        trials = run_trials(problem, [choice.recipe, start], tools, name)
        overhead = trials[-1]["flash_bytes"] - whole
        if not budget.admits(0, trials[-1]["ram_bytes"]):
            return Choice(start)  # Weights take no RAM, and the export says what does.
    if budget.flash is not None and whole + overhead > budget.flash:
        trials += _fitting_trials(problem, start, budget.flash, overhead, tools, name, steps)
        int8 = {n: own["int8"] for n, own in findings.get("sensitivity", {}).items()}
        findings["sensitivity"] = sensitivities(problem, int8)
    usable = [trial for trial in trials if is_usable(trial)]
    if not (fitting := [t for t in usable if budget.admits(t["flash_bytes"], t["ram_bytes"])]):
        # The export refuses it, and says what budget would do.
        announce("Nothing that is still of use fits")
        smallest = min(usable, key=lambda trial: trial["flash_bytes"], default=None)
        return Choice(Recipe(**smallest["recipe"]) if smallest else start)
    chosen = most_accurate(fitting)
    search = {**limits, "trials": trials, "original": problem.judge.original}
    return Choice(Recipe(**chosen["recipe"]), findings | search)


def _fitting_trials(
    problem: Problem,
    start: Recipe,
    flash: int,
    overhead: int,
    tools: Toolchain,
    name: str,
    steps: int | None,
) -> list[Trial]:
    ways = ways_to_shrink(problem, tools.target.isa)
    if (least := size_of(ways[0], 0)) > flash:
        raise InputError(
            f"The model does not fit. Even with int4 weights and the lowest ranks it needs over "
            f"{size_text(least)} of flash, and the budget is {size_text(flash)}. Choose a smaller "
            "model, or a larger part."
        )
    trials: list[Trial] = []
    # What each way's last trial took besides its weights. One without a trial takes the least.
    overheads: dict[int, int] = {}
    settled: set[int] = set()
    for _ in range(_ROUNDS):
        guess = min(overheads.values(), default=overhead)
        limits = {n: flash - overheads.get(n, guess) for n in range(len(ways)) if n not in settled}
        # A guess may be too high, so a way that just misses gets one trial.
        limits = {
            n: limit
            for n, limit in limits.items()
            if size_of(ways[n], 0) <= limit + (n not in overheads) * guess // 2
        }
        recipes = {
            n: smaller_recipe(problem, start, ways[n], own, steps) for n, own in limits.items()
        }
        found = run_trials(problem, recipes.values(), tools, name)
        trials += [trial for trial in found if trial not in trials]
        for n, recipe in recipes.items():
            trial = next((own for own in found if own["recipe"] == recipe.fields), None)
            if trial:
                overheads[n] = trial["flash_bytes"] - size_of(ways[n], limits[n])
            if not trial or 0 <= flash - trial["flash_bytes"] <= _SLACK * flash:
                settled.add(n)
    return trials
