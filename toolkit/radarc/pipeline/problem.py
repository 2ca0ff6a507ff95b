"""A float model that is yet to be quantized, and the variants that recipes make of it."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save

from radarc.errors import InputError
from radarc.ir.graph import Graph, Node
from radarc.ops import Linear
from radarc.pipeline.judges import Judge
from radarc.pipeline.source import Source
from radarc.quantize.quantizer import Quantizer
from radarc.quantize.recipe import Recipe
from radarc.storage import cache_root, cached, digest

ENOUGH_TO_SPLIT = 32  # samples


@dataclass(frozen=True)
class Variant:
    recipe: Recipe
    reference: Graph  # in float: the original, or what the recipe has reshaped it to
    twin: Graph  # the same function, with the integer graph's tensors
    graph: Graph
    tuned_in_vain: bool = False


@cache
def _code() -> str:
    """Any change to radarc may change what a search finds."""
    packages = ("radarc", "radarc.models", "radarc.quantize", "radarc.firmware_templates")
    paths = (path for package in packages for path in Path(str(files(package))).rglob("*"))
    return digest(*sorted(path for path in paths if path.suffix in (".py", ".c", ".h", ".j2")))


@dataclass(frozen=True)
class Problem:
    quantizer: Quantizer
    judge: Judge
    finish: Callable[[Variant], Source]
    identity: str  # a digest of the model, of its settings and of all the data
    base: Recipe = field(default_factory=Recipe)
    has_head: bool = False  # A head reads int8.
    may_learn: bool = True  # There are samples besides those that weights are fitted on.
    _latest: dict[str, Variant] = field(default_factory=dict)

    @cached_property
    def key(self) -> str:
        return digest(self.identity, self.base, _code())

    def remembered(self, what: tuple[object, ...], find: Callable[[], Any]) -> Any:
        """A result that JSON can hold, from the cache if it has been found before."""
        path = cached(self._place(what), lambda draft: draft.write_text(json.dumps(find())))
        return json.loads(path.read_bytes())

    def remembers(self, what: tuple[object, ...]) -> bool:
        return (cache_root() / self._place(what)).exists()

    def _place(self, what: tuple[object, ...]) -> str:
        return f"searches/{self.key}/{digest(*what)}.json"

    def variant(self, recipe: Recipe) -> Variant:
        """The latest is kept, because the one that was chosen is wanted again."""
        if (text := recipe.text()) not in self._latest:
            self._latest.clear()
            self._latest[text] = self._made(recipe)
        return self._latest[text]

    def _made(self, recipe: Recipe) -> Variant:
        if not recipe.reshapes:
            recipe = recipe.but(tuning_steps=0)
        if not self.may_learn and (recipe.ranks or recipe.tuning_steps or recipe.qat_steps):
            raise InputError(
                "Factoring and fine-tuning would learn so few samples by heart. Give at least "
                f"{ENOUGH_TO_SPLIT} with --data, and a few hundred if you can."
            )
        if self.has_head:
            recipe = recipe.but(int16_ports=False)
        gained = []

        def tuned(graph: Graph, twin: Graph, teacher: Graph, steps: int, what: object) -> Graph:
            if not steps:
                return graph
            result = self._tuned(graph, twin, teacher, steps, what)
            gained.append(result is not graph)
            return result

        original, shape = self.quantizer.graph, (recipe.ranks, recipe.int4, recipe.tuning_steps)
        reference = self.quantizer.reshaped(
            recipe, lambda own: tuned(own, own, original, recipe.tuning_steps, shape)
        )
        quantizer = self.quantizer.of(reference)
        graph = quantizer.integer(
            recipe, lambda own, twin: tuned(own, twin, reference, recipe.qat_steps, recipe)
        )
        twin = quantizer.prepared(recipe)[0]
        return Variant(recipe, reference, twin, graph, bool(gained) and not any(gained))

    def _tuned(self, graph: Graph, twin: Graph, teacher: Graph, steps: int, what: object) -> Graph:
        """The graph itself, if tuning finds nothing better."""
        key, parts = digest(self.key, what), ("weights", "bias")

        def write(path: Path) -> None:
            from radarc.models.tuning import fine_tune  # Only this needs PyTorch.

            tuned = fine_tune(graph, twin, teacher, self.quantizer.samples, steps, key)
            layers = (n for n in tuned.nodes if isinstance(n.op, Linear) and tuned is not graph)
            arrays = {f"{n.output.name}/{p}": getattr(n.op, p) for n in layers for p in parts}
            path.write_bytes(save({key: np.ascontiguousarray(own) for key, own in arrays.items()}))

        stored = load_file(cached(f"searches/{self.key}/{key}.safetensors", write))

        def restored(node: Node) -> Node:
            if not isinstance(node.op, Linear):
                return node
            weights, bias = (stored[f"{node.output.name}/{part}"] for part in parts)
            return replace(node, op=replace(node.op, weights=weights, bias=bias))

        return graph.with_nodes(map(restored, graph.nodes)) if stored else graph
