"""How a float graph becomes an integer one: every choice, in a form that a file can hold."""

import json
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from radarc.containers import MAX_SETTINGS_BYTES
from radarc.errors import InputError
from radarc.ir.graph import Graph
from radarc.ops import Linear

RangeMethod = Literal["least-error", "percentile", "min-max"]
MAX_STEPS = 100_000
Steps = Annotated[int, Field(ge=0, le=MAX_STEPS, strict=True)]


class Recipe(BaseModel):
    """Layers are given by name, or by patterns such as `encoders.*`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    radarc_recipe: Literal[1] = 1
    ranges: RangeMethod = "min-max"
    equalize: bool = False
    rounding: Literal["nearest", "compensated"] = "nearest"
    correct_bias: bool = True
    split_leaky: tuple[str, ...] = ()
    int16: tuple[str, ...] = ()
    int16_ports: bool = False
    int4: tuple[str, ...] = ()
    ranks: dict[str, Annotated[int, Field(gt=0, strict=True)]] = {}
    tuning_steps: Steps = 0  # in float, after factoring and int4
    qat_steps: Steps = 0  # in integers

    @classmethod
    def read(cls, given: str | Path | Mapping[str, Any]) -> Recipe:
        """From a file, or from its fields."""
        remedy = "Start from the recipe.json of a bundle or of `radarc sweep`."
        title = given if isinstance(given, str | Path) else "That"
        try:
            if not isinstance(given, str | Path):
                return cls.model_validate(given)
            if not Path(given).is_file() or Path(given).stat().st_size > MAX_SETTINGS_BYTES:
                raise InputError(f"{given} is not a recipe file of at most 1 MiB. {remedy}")
            recipe = cls.model_validate(json.loads(Path(given).read_bytes()))
            recipe.text()  # JSON can spell half of a character, which cannot be written out.
        except ValidationError as error:
            first = error.errors()[0]
            place = f"{first['loc'][0]!r}: " if first["loc"] else ""
            raise InputError(f"{title} is no recipe. {place}{first['msg']}. {remedy}") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{given} is not JSON: {error}. {remedy}") from None
        if "radarc_recipe" not in recipe.model_fields_set:
            raise InputError(f'{given} has no format version, "radarc_recipe": 1. {remedy}')
        return recipe

    @property
    def fields(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def text(self) -> str:
        return self.model_dump_json(indent=2) + "\n"

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    @property
    def reshapes(self) -> bool:
        """Whether it makes another float model, before that is quantized."""
        return bool(self.ranks or self.int4)


def layer_names(graph: Graph) -> list[str]:
    return [node.output.name for node in graph.nodes if isinstance(node.op, Linear)]


def matching(patterns: Iterable[str], names: list[str], field: str) -> list[str]:
    found: set[str] = set()
    for pattern in patterns:
        own = [pattern] if pattern in names else [n for n in names if fnmatchcase(n, pattern)]
        if not own and pattern != "*":
            listed = ", ".join(map(repr, names[:12])) + ", ..." * (len(names) > 12)
            raise InputError(
                f"The recipe's {field} has {pattern!r}, and no layer of that name can take it. "
                f"Those that can: {listed or 'none'}."
            )
        found.update(own)
    return [name for name in names if name in found]
