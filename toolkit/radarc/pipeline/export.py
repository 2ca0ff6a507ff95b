"""`radarc export`: a model to a bundle that has proved itself."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from radarc.codegen.forms import Forms
from radarc.codegen.sections import Sections
from radarc.pipeline.budget import Budget, parse_size
from radarc.pipeline.deliver import Export, ExportError, Order, deliver
from radarc.pipeline.model_kind import kind_of
from radarc.pipeline.open_source import open_source
from radarc.pipeline.options import FamilyOptions, NetworkOptions
from radarc.pipeline.problem import Problem
from radarc.pipeline.radar_network import Classifier, RadarFrontEnd, Reconstruction
from radarc.pipeline.shrink import within_budget
from radarc.pipeline.wishes import Wishes
from radarc.runtime.build import Toolchain
from radarc.target import find_target

__all__ = ["Export", "ExportError", "export"]


def export(
    model: Any,
    target: str,
    output: str | Path | None = None,
    *,
    name: str | None = None,
    data: Any = None,
    example_inputs: Any = None,
    front_end: RadarFrontEnd | None = None,
    head: Classifier | Reconstruction | None = None,
    radar: str | Path | None = None,
    size: str | None = None,
    window: float | None = None,
    hop: float | None = None,
    hold: float | None = None,
    precision: str = "auto",
    recipe: str | Path | Mapping[str, Any] | None = None,
    fine_tune: int | None = None,
    flash: int | str | None = None,
    ram: int | str | None = None,
    weights_section: str | None = None,
    scratch_section: str | None = None,
    build_systems: str | Iterable[str] = (),
    tflite_array: bool = False,
    cc: str | None = None,
) -> Export:
    """Compiles `model` and verifies the result.

    `model` is a family's name, a checkpoint, a model file, an `nn.Module` or a `keras.Model`. A
    float model needs `data`: typical inputs, as a .npy or .npz file, an array, or a dict of arrays.
    For a family, `data` is a data set on which to quantize and fit thresholds. With `front_end` and
    `head`, the network becomes part of a radar pipeline.

    `window`, `hop` and `hold` are in seconds. `flash` and `ram` are budgets, such as "256K",
    within which the most accurate variant is sought, unless `precision` ("int8", "int16" or "int4")
    or a `recipe` file settles it. `fine_tune` is a number of steps of quantization-aware training.
    `build_systems` are any of "zephyr", "esp-idf", "platformio" and "arduino", for which the bundle
    is then a library too. `tflite_array` adds the .tflite as a C array.
    `cc` is a GCC to use instead of the bundled clang. Raises InputError for input that is
    unusable or does not fit, and GateError if a check fails.
    """
    chip = find_target(target)
    options = FamilyOptions(size, Path(radar) if radar else None, window, hop, hold)
    tools, sections = Toolchain(chip, cc), Sections(weights_section, scratch_section)
    forms = Forms.of(build_systems, tflite_array)
    wishes = Wishes.of(precision, recipe, fine_tune)
    budget = Budget(parse_size(flash, "--flash"), parse_size(ram, "--ram"))
    if budget != Budget():
        budget = replace(budget, may_reshape=True)
    elif chip.board and not kind_of(model).is_plain_network:
        budget = budget.for_microcontroller()
    kept = {
        "flash": flash,
        "ram": ram,
        "weights_section": weights_section,
        "scratch_section": scratch_section,
        "build_systems": forms.systems,
        "tflite_array": forms.tflite_array,
        "precision": wishes.precision,
        "recipe": wishes.recipe and wishes.recipe.fields,
        "fine_tune": fine_tune,
    }
    order = Order.of(model, tools, name, output, (radar, data))
    forms.check(order.name, chip)
    order = replace(order, budget=budget, sections=sections, forms=forms, options=kept)
    # What a recipe makes of the weights is known only once it has been applied.
    early = replace(budget, may_reshape=budget.may_reshape or not wishes.leave_a_search)
    opened = open_source(
        model, options, NetworkOptions(data, example_inputs, front_end, head), early
    )
    choice = None
    if isinstance(opened, Problem) and budget.may_reshape and wishes.leave_a_search:
        choice = within_budget(opened, budget, tools, order.name, fine_tune)
    return deliver(wishes.source(opened, choice), order)
