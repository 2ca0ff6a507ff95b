"""What the user asks of quantization, and the recipe that follows from that."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from radarc.errors import InputError
from radarc.pipeline.choose import Choice, best_methods, default_choice
from radarc.pipeline.options import check_count
from radarc.pipeline.problem import Problem
from radarc.pipeline.source import Source
from radarc.progress import announce
from radarc.quantize.recipe import MAX_STEPS, Recipe

_PRECISIONS = ("auto", "int8", "int16", "int4")


@dataclass(frozen=True)
class Wishes:
    precision: str = "auto"
    recipe: Recipe | None = None
    fine_tune: int | None = None

    @classmethod
    def of(
        cls, precision: str, recipe: str | Path | Mapping[str, Any] | None, fine_tune: int | None
    ) -> Wishes:
        if (precision := str(precision).lower()) not in _PRECISIONS:
            raise InputError(f"--precision must be one of {', '.join(_PRECISIONS)}.")
        if recipe is not None and precision != "auto":
            raise InputError("A recipe has its own precisions. Leave out --precision.")
        check_count("fine-tune", fine_tune, range(MAX_STEPS + 1))
        return cls(precision, None if recipe is None else Recipe.read(recipe), fine_tune)

    @property
    def leave_a_search(self) -> bool:
        return self.precision == "auto" and self.recipe is None

    def choice(self, problem: Problem) -> Choice:
        if self.recipe:
            return Choice(self.recipe)
        if self.precision == "auto":
            return default_choice(problem)
        plain = best_methods(problem)
        changes: dict[str, Any] = {
            "int8": {},
            "int16": {"int16": ("*",), "int16_ports": True},
            "int4": {"int4": ("*",)},
        }
        return replace(plain, recipe=plain.recipe.but(**changes[self.precision]))

    def source(self, opened: Problem | Source, choice: Choice | None = None) -> Source:
        """A search may have made the choice already."""
        if isinstance(opened, Source):
            if self != Wishes():
                raise InputError(
                    "This model is quantized already, and is compiled as it is. Give its float "
                    "model, or leave out --precision, --recipe and --fine-tune."
                )
            return opened
        searched, choice = choice and choice.recipe.reshapes, choice or self.choice(opened)
        recipe = choice.recipe
        if (steps := self.fine_tune) is not None and not searched:
            recipe = recipe.but(tuning_steps=steps * recipe.reshapes, qat_steps=steps)
        announce("Quantizing")
        variant = opened.variant(recipe)
        findings = {
            "recipe": variant.recipe.fields,
            "tuned_in_vain": variant.tuned_in_vain,
            **choice.findings,
        }
        return replace(opened.finish(variant), quantization=findings)
