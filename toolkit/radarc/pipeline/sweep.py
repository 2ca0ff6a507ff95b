"""`radarc sweep`: what each way of quantizing a model costs, and what it saves."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from joblib import parallel_config

from radarc.errors import InputError
from radarc.pipeline.choose import (
    Choice,
    activation_errors,
    best_methods,
    default_choice,
    wider_recipes,
)
from radarc.pipeline.deliver import ExportError, Order, deliver
from radarc.pipeline.open_source import open_source
from radarc.pipeline.options import FamilyOptions, NetworkOptions, check_count
from radarc.pipeline.problem import Problem
from radarc.pipeline.radar_network import Classifier, RadarFrontEnd, Reconstruction
from radarc.pipeline.shrink import sensitivities, size_of, smaller_recipe, ways_to_shrink
from radarc.pipeline.trials import run_trials
from radarc.pipeline.wishes import Wishes
from radarc.quantize.recipe import MAX_STEPS, Recipe
from radarc.report.front import front_points, sweep_text
from radarc.runtime.build import Toolchain
from radarc.runtime.machines import why_not_run
from radarc.target import Isa, find_target

FORMAT_VERSION = 1
_SIZES = (6, 2, 2)  # tried for each way to shrink
_MAX_JOBS, _CONNECTING_S = 1024, 10


@dataclass(frozen=True)
class Sweep:
    folder: Path
    figures: dict[str, Any]

    def __str__(self) -> str:
        return sweep_text(self.figures, self.folder)


def sweep(
    model: Any,
    target: str,
    output: str | Path | None = None,
    *,
    data: Any = None,
    example_inputs: Any = None,
    front_end: RadarFrontEnd | None = None,
    head: Classifier | Reconstruction | None = None,
    radar: str | Path | None = None,
    size: str | None = None,
    window: float | None = None,
    fine_tune: int | None = None,
    jobs: int | None = None,
    dask: str | None = None,
) -> Sweep:
    """Builds and measures variants of a float model, which is given as for `export`.

    The folder gets sweep.json, a recipe for each point, and the default point's bundle with a
    report of it all. `fine_tune` sets the steps for reshaped variants, and adds one that is trained
    in integers. Trials run on joblib's current backend, `jobs` at once, or on the Dask scheduler at
    `dask`.
    """
    tools = Toolchain(find_target(target))
    if reason := why_not_run(tools.target):
        raise InputError(f"Cannot measure {reason}.")
    check_count("fine-tune", fine_tune, range(MAX_STEPS + 1))
    check_count("jobs", jobs, range(1, _MAX_JOBS + 1))
    order = Order.of(model, tools, None, output, (radar, data), "-sweep")
    with _cluster(dask):
        family = FamilyOptions(size, Path(radar) if radar else None, window)
        problem = open_source(model, family, NetworkOptions(data, example_inputs, front_end, head))
        if not isinstance(problem, Problem):
            raise InputError("This model is quantized already. Give its float model.")
        default, plain = default_choice(problem), best_methods(problem).recipe
        recipes = [default.recipe, *_recipes(problem, plain, tools.target.isa, fine_tune)]
        with parallel_config("dask") if dask else nullcontext():
            trials = run_trials(problem, recipes, tools, order.name, jobs or -1)
    findings = {
        **default.findings,
        "original": problem.judge.original,
        "sensitivity": sensitivities(problem, activation_errors(problem, plain)),
        "trials": trials,
    }
    points = front_points(trials, default.recipe.fields)
    figures = {
        "radarc_sweep": FORMAT_VERSION,
        "name": order.name,
        "target": tools.target.name,
        **{key: findings[key] for key in ("original", "sensitivity")},
        "points": points,
    }
    files = {point["file"]: Recipe(**point["recipe"]).text() for point in points}
    files["sweep.json"] = json.dumps(figures, indent=2) + "\n"
    try:
        deliver(Wishes().source(problem, Choice(default.recipe, findings)), order, files)
    except ExportError as error:
        figures["default_failed"] = str(error)
    return Sweep(order.shown, figures)


def _recipes(problem: Problem, plain: Recipe, isa: Isa, steps: int | None) -> Iterator[Recipe]:
    """The slowest first, so that the workers end together."""
    for options, count in zip(ways_to_shrink(problem, isa), _SIZES, strict=True):
        least, most = (size_of(options, limit) for limit in (0, np.inf))
        for limit in np.geomspace(least or 1, most or 1, count, endpoint=False):
            yield smaller_recipe(problem, plain, options, limit, steps)
    if steps:
        yield plain.but(qat_steps=steps)
    yield from wider_recipes(problem, plain)
    yield plain.but(int16=("*",), int16_ports=not problem.has_head)
    yield plain
    yield problem.base.but(correct_bias=False)


def _cluster(address: str | None) -> AbstractContextManager[object]:
    if not address:
        return nullcontext()
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--dask needs Dask: pip install 'radarc[dask]'.") from None
    try:
        return Client(address, timeout=_CONNECTING_S)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}. Start one.") from None
