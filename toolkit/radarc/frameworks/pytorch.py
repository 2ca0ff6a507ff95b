"""A PyTorch module as ONNX."""

import contextlib
import inspect
import io
import logging
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn

from radarc.errors import InputError
from radarc.formats import refusal
from radarc.ir.graph import Array
from radarc.progress import without_logs
from radarc.storage import cached, digest


def _flattened(result: Any, name: str = "output") -> dict[str, torch.Tensor]:
    """A module's results by name: a dict's keys, a named tuple's fields, or their places."""
    if isinstance(result, torch.Tensor):
        return {name: result}
    result = result._asdict() if hasattr(result, "_asdict") else result
    if isinstance(result, Mapping):
        parts = [
            (str(key) if name == "output" else f"{name}_{key}", v) for key, v in result.items()
        ]
    elif isinstance(result, tuple | list):
        parts = [(f"{name}_{index}", value) for index, value in enumerate(result)]
    else:
        raise InputError(f"The module returns {type(result).__name__}. Have it return tensors.")
    return {key: tensor for part, value in parts for key, tensor in _flattened(value, part).items()}


class _FloatBounds(torch.overrides.TorchFunctionMode):
    """The exporter fails on a clamp with an integer bound beside a float one."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def as_float(value: Any) -> Any:
            return float(value) if type(value) is int else value

        kwargs = kwargs or {}
        if re.match("clamp|clip", func.__name__) and args and args[0].is_floating_point():
            args, kwargs = map(as_float, args), {k: as_float(v) for k, v in kwargs.items()}
        return func(*args, **kwargs)


class _Positional(nn.Module):
    """Tensors in and out in a row, whatever the module's own signature."""

    def __init__(self, model: nn.Module, keywords: Sequence[str]) -> None:
        super().__init__()
        self.model, self.keywords = model, keywords

    def named(self, *inputs: torch.Tensor) -> dict[str, torch.Tensor]:
        if self.keywords:
            return _flattened(self.model(**dict(zip(self.keywords, inputs, strict=True))))
        return _flattened(self.model(*inputs))

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        with _FloatBounds():
            return tuple(self.named(*inputs).values())


def _adaptive_max_pool(images: Any, output_size: Sequence[int]) -> Any:
    """The exporter has no form for windows of unequal length. Repeating a pixel evens them out."""
    from onnxscript import opset18  # slow to import, and a remembered model needs none

    onnx_ops: Any = opset18
    for axis, extent, count in zip((-2, -1), images.shape[-2:], output_size, strict=True):
        places = np.arange(count)[:, None]
        first, last = places * extent // count, -(-(places + 1) * extent // count) - 1
        taps = np.minimum(first + np.arange((last - first).max() + 1), last)
        windows = onnx_ops.Gather(
            images, onnx_ops.Constant(value=onnx.numpy_helper.from_array(taps)), axis=axis
        )
        images = onnx_ops.ReduceMax(windows, [axis], keepdims=0)
    return images, onnx_ops.Identity(images)  # The second stands for the indices.


class TorchModel:
    """A module at inference. Its own training flags are put back after each use."""

    def __init__(
        self,
        module: nn.Module,
        example: Any,
        input_names: Sequence[str] = (),
        output_names: Sequence[str] = (),
        refused: Sequence[str] = (),
    ) -> None:
        """`example` is a tensor or an array, a tuple of them, or a dict by argument name."""
        if isinstance(module, torch.jit.ScriptModule):
            raise InputError(
                "TorchScript cannot be exported. Give the nn.Module that it was made from."
            )
        keywords = list(example) if isinstance(example, Mapping) else []
        parameters = inspect.signature(module.forward).parameters.values()
        declared = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
        keywords.sort(key=lambda name: declared.index(name) if name in declared else len(declared))
        if keywords:
            values = [example[name] for name in keywords]
        else:
            values = list(example) if isinstance(example, tuple | list) else [example]
        numbered = (f"input_{index}" for index in range(len(declared), len(values)))
        self.input_names = list(input_names or keywords or [*declared, *numbered][: len(values)])
        self._module = _Positional(module, keywords)
        self._device = next(module.parameters(), torch.empty(0)).device
        try:
            self._example = self._tensors(values)
            with self._inference(), _noting_refused_layers(module) as called:
                found = list(self._module.named(*self._tensors(self._example)))
        except InputError:
            raise
        except Exception as error:  # `forward` is the user's, and may raise anything.
            raise InputError(
                f"The module does not run on its example inputs ({error!r}). Give float32 tensors "
                "with a batch axis, as `forward` takes them."
            ) from None
        self.refused = [*refused, *called.values()]
        names = output_names or found
        self.output_names = [f"{name}_out" if name in self.input_names else name for name in names]

    def to_onnx(self) -> onnx.ModelProto:
        """The batch is left open if the module works on one sample as it does on several."""
        # Each is an example, and whether its first axis is open.
        attempts = [(self._example, False)]
        if self._takes_any_batch():
            attempts = [(self._example, True), (tuple(t[:1] for t in self._example), False)]
        for example, is_open in attempts:
            try:
                return self._export(example, is_open)
            except Exception as error:  # The exporter's stages share no other base.
                failure = error
        raise InputError(_explain(failure, self._module))

    def _takes_any_batch(self) -> bool:
        """A saved program, or a `view(2, ...)`, has the example's batch built in."""
        counts = {len(tensor) if tensor.ndim else 0 for tensor in self._example}
        if len(counts) != 1 or counts.pop() < 2:
            return False
        rng = np.random.default_rng(0)
        noise = [rng.uniform(-1, 1, tensor.shape) for tensor in self._example]
        try:
            pairs = zip(self.run(noise), self.run([values[-1:] for values in noise]), strict=True)
            for together, alone in pairs:
                wanted = together[-1]
                if wanted.squeeze().shape != alone.squeeze().shape:
                    return False
                slack = 1e-3 * np.abs(wanted[np.isfinite(wanted)]).max(initial=1e-3)
                if not np.allclose(alone.squeeze(), wanted.squeeze(), 0, slack, equal_nan=True):
                    return False
        except Exception:  # `forward` is the user's, and may raise anything.
            return False
        return True

    def _export(self, example: tuple[torch.Tensor, ...], is_open: bool) -> onnx.ModelProto:
        batch = tuple({0: torch.export.Dim.AUTO} for _ in example)
        with self._inference(), _quietly():
            program = torch.onnx.export(
                self._module,
                self._tensors(example),
                input_names=[f"input#{i}" for i in range(len(self.input_names))],
                output_names=[f"output#{i}" for i in range(len(self.output_names))],
                dynamic_shapes=(batch,) if is_open else None,
                custom_translation_table={
                    torch.ops.aten.adaptive_max_pool2d.default: _adaptive_max_pool,
                },
                verbose=False,
            )
        assert program is not None
        model = program.model_proto
        # The exporter notes each node's stack trace, with this machine's paths in it.
        for node in model.graph.node:
            node.ClearField("metadata_props")
        _name_as_in_module(model.graph, [*self.input_names, *self.output_names])
        return model

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        with self._inference():
            return [output.cpu().numpy() for output in self._module(*self._tensors(inputs))]

    def _tensors(self, values: Sequence[Any]) -> tuple[torch.Tensor, ...]:
        """Copies, because `forward` may work in place."""
        tensors = (
            v.detach().clone() if torch.is_tensor(v) else torch.tensor(np.asarray(v))
            for v in values
        )
        return tuple((t.float() if t.is_floating_point() else t).to(self._device) for t in tensors)

    @contextlib.contextmanager
    def _inference(self) -> Iterator[None]:
        flags = {module: module.training for module in self._module.modules()}
        try:
            for module in flags:
                module.training = False
            with torch.no_grad():
                yield
        finally:
            for module, training in flags.items():
                module.training = training


class RememberedModel(TorchModel):
    """Exporting takes seconds, so it is done once for each `key`. The checks run every time."""

    def __init__(self, key: str, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._key = digest(key, Path(__file__), torch.__version__, version("onnxscript"))

    def to_onnx(self) -> onnx.ModelProto:
        export = super().to_onnx
        path = cached(
            f"onnx/{self._key}.onnx", lambda p: p.write_bytes(export().SerializeToString())
        )
        return onnx.load_from_string(path.read_bytes())


def _explain(failure: BaseException, module: nn.Module) -> str:
    while failure.__cause__:
        failure = failure.__cause__
    text = re.sub(r"\x1b\[\d+m", "", str(failure)).strip() or repr(failure)
    remedy = "Replace that part."
    if any(type(part).__module__.startswith("torch.ao.") for part in module.modules()):
        remedy = "Save a quantized module with torch.onnx.export(dynamo=False), and give that file."
    elif re.search("data.dependent", text, re.IGNORECASE):
        remedy = "A branch or a loop must not depend on a tensor's values."
    return f"PyTorch cannot export this module to ONNX: {text.splitlines()[0][:300]} {remedy}"


@contextlib.contextmanager
def _noting_refused_layers(module: nn.Module) -> Iterator[dict[str, str]]:
    """Those that get called. The exporter unrolls them into nodes that hide their origin."""
    called: dict[str, str] = {}

    def note(name: str, reason: str, part: nn.Module, _: Any) -> None:
        called[name] = f"{type(part).__name__} {name!r}: {reason}"

    with contextlib.ExitStack() as hooks:
        for name, part in module.named_modules():
            for kind, reason in (
                (nn.RNNBase | nn.RNNCellBase, refusal.RECURRENT),
                (nn.MultiheadAttention, refusal.ATTENTION),
            ):
                if isinstance(part, kind):
                    hooks.enter_context(part.register_forward_pre_hook(partial(note, name, reason)))
        yield called


def _name_as_in_module(graph: onnx.GraphProto, ports: Sequence[str]) -> None:
    """The exporter's own names, such as `softmax`, give way to those of ports and weights."""
    names = {
        value.name: port for value, port in zip((*graph.input, *graph.output), ports, strict=True)
    }
    names |= {i.name: i.name.removeprefix("model.") for i in graph.initializer if "." in i.name[6:]}
    names = {**{wanted: f"{wanted}#inner" for wanted in names.values()}, **names}

    def rename(part: onnx.GraphProto) -> None:
        values: list[Any] = [*part.input, *part.output, *part.initializer, *part.value_info]
        for value in values:
            value.name = names.get(value.name, value.name)
        for node in part.node:
            for side in (node.input, node.output):
                side[:] = [names.get(name, name) for name in side]
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    rename(attribute.g)

    rename(graph)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    with (
        without_logs(logging.ERROR),
        warnings.catch_warnings(action="ignore"),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        yield
