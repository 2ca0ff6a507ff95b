"""Runs a radarc bundle's compiled C through ctypes. It needs only NumPy.

    model = Model()                      # the bundle that this file is in
    model.predict({name: batch})         # floats in, floats out
    for decision in model.run(frames):   # radar bundles: uint16 (frames, rx, chirps, samples)
        print(decision.time_s, decision.label)

Use and change this file freely: it carries no licence obligation.
"""

from __future__ import annotations

import argparse
import ctypes
import io
import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Protocol

import numpy as np

Array = np.ndarray
FORMAT_VERSION = 1
DECISION_DUE = 1
MAX_UNREST = 0.75
_POOL = ThreadPoolExecutor()  # It starts no thread until one is needed.
_ADC_MAX = 4095
_POINTER = ctypes.c_void_p


class Machine(Protocol):
    """Something that holds the compiled code: this process, or an emulator."""

    def call(self, symbol: str, *arguments: Array | list[Array] | int) -> int:
        """An array is passed as a pointer, and a list as a pointer to a struct of pointers."""

    def read(self, symbol: str, size: int) -> bytes: ...


class Native:
    """A shared library in this process."""

    def __init__(self, path: Path) -> None:
        self._library = ctypes.CDLL(str(path))

    def call(self, symbol: str, *arguments: Array | list[Array] | int) -> int:
        return int(getattr(self._library, symbol)(*map(self._convert, arguments)))

    def bind(self, symbol: str, *arguments: Array | list[Array] | int) -> Callable[[], object]:
        """A call that converts nothing when it is made. The arrays must outlive it."""
        return partial(getattr(self._library, symbol), *map(self._convert, arguments))

    def bind_rows(self, symbol: str, sides: Sequence[Sequence[Array]]) -> Callable[..., None]:
        """A call for some rows of these arrays, with their structs of pointers all made ahead."""
        arrays = [array for side in sides for array in side]
        places = np.array([(a.ctypes.data, a[:1].nbytes) for a in arrays], np.uintp)
        table = np.arange(len(arrays[0]), dtype=np.uintp)[:, None] * places[:, 1] + places[:, 0]
        function, second = getattr(self._library, symbol), len(sides[0]) * table.itemsize
        pitch = len(arrays) * table.itemsize

        # It holds every array, so that a thread that outlives an interrupt has its memory.
        def call(scratch: Array, rows: slice, *more: int) -> None:
            start, memory = table.ctypes.data, _POINTER(scratch.ctypes.data)
            for at in range(start, start + len(arrays[0]) * pitch, pitch)[rows]:
                function(memory, _POINTER(at), _POINTER(at + second), *more)

        return call

    def read(self, symbol: str, size: int) -> bytes:
        return bytes((ctypes.c_ubyte * size).in_dll(self._library, symbol))

    @staticmethod
    def _convert(argument: Array | list[Array] | int) -> Any:
        if isinstance(argument, list):
            return (ctypes.c_void_p * len(argument))(*(array.ctypes.data for array in argument))
        if isinstance(argument, int):
            return ctypes.c_size_t(argument)
        return ctypes.c_void_p(argument.ctypes.data)


def platform_tag() -> str:
    """A 32-bit Pi OS may report a 64-bit machine, so the pointer size is part of the answer."""
    machine = platform.machine().lower()
    family = "arm" if machine.startswith(("aarch64", "arm64", "armv7", "armv8")) else machine
    return f"{sys.platform}-{family}-{8 * ctypes.sizeof(ctypes.c_void_p)}"


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads((folder / "manifest.json").read_bytes())
        version = manifest["radarc_bundle"]
    except (OSError, ValueError, KeyError, TypeError):
        raise ValueError(f"{folder} is not a bundle. Make one with `radarc export`.") from None
    if version != FORMAT_VERSION:
        raise ValueError(f"{folder} has bundle format {version}. Upgrade radarc to open it.")
    if "library" not in manifest:
        raise ValueError(f"The export of {folder} failed its checks. See report.html there.")
    return manifest


def _load_or_build(folder: Path, manifest: Mapping[str, Any]) -> Native:
    # A library is loaded from a private copy: the loader would otherwise hand back the code that
    # it already holds for this path, even after a new export.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        library = Path(temporary) / "model.so"
        if manifest["platform"] == platform_tag():
            shutil.copyfile(folder / manifest["library"], library)
        else:
            compiler = shlex.split(os.environ.get("CC", "cc"))
            if not shutil.which(compiler[0]):
                raise ValueError("lib/ is for another machine. Install a C compiler, or set $CC.")
            sources = sorted(map(str, (folder / "src").glob("*.c")))
            flags = ["-O2", "-shared", "-fPIC", f"-I{folder / 'include'}", "-o", str(library)]
            subprocess.run([*compiler, *flags, *sources], check=True)
        return Native(library)


def _dtype(tensor: Mapping[str, Any]) -> np.dtype[Any]:
    return np.dtype(f"int{tensor.get('bits', 8)}")


def _real(codes: Array, tensor: Mapping[str, Any]) -> Array:
    return (codes.astype(np.float32) - tensor["zero_point"]) * np.float32(tensor["scale"])


class Decision(NamedTuple):
    frame: int  # the index of the window's last frame
    time_s: float  # when that frame ends
    label: str
    scores: dict[str, float]  # each class's summed MSE, or a classifier's outputs
    errors: dict[str, int]  # the C's integers behind those
    accepted: list[str]  # the classes that accept this very window, hold time and votes aside
    contrast: int
    skipped: int


class Model:
    """One bundle. It has one scratch, so give each thread a Model of its own."""

    def __init__(
        self,
        folder: str | Path | None = None,
        machine: Machine | None = None,
        params: str | Path | bool = True,
    ) -> None:
        """`params` is a file from `radarc calibrate`, or whether to take NAME.params if present."""
        self.folder = Path(folder or Path(__file__).parent).absolute()
        self.manifest = read_manifest(self.folder)
        self.machine = machine or _load_or_build(self.folder, self.manifest)
        self.inputs = {tensor["name"]: tensor for tensor in self.manifest["inputs"]}
        self.outputs = {tensor["name"]: tensor for tensor in self.manifest["outputs"]}
        self.scratch = self.allocate("scratch")
        own = self.folder / f"{self.manifest['name']}.params"
        found = own if params and own.exists() else None
        self.params_file = found if isinstance(params, bool) else Path(params)

    @property
    def frame_shape(self) -> tuple[int, ...]:
        if not self.manifest["pipeline"]:
            raise ValueError(f"{self.folder} holds a plain network, which takes no radar frames.")
        return tuple(
            self.manifest["pipeline"]["radar"][axis] for axis in ("rx", "chirps", "samples")
        )

    def symbol(self, suffix: str) -> str:
        return f"{self.manifest['name']}_{suffix}"

    def allocate(self, kind: str) -> Array:
        size = int.from_bytes(self.machine.read(self.symbol(f"{kind}_bytes"), 4), "little")
        return np.zeros(-(-size // 8), np.uint64)

    def infer(self, inputs: Mapping[str, Array], threads: int = 1) -> dict[str, Array]:
        """Batches of integer codes in and out, in the layout of the .tflite.

        Threads share out a batch, or one sample's independent parts. The results are the same.
        """
        batches = self._checked(inputs, source_layout=False)
        for (name, tensor), batch in zip(self.inputs.items(), batches, strict=True):
            if batch.dtype != _dtype(tensor):
                raise ValueError(
                    f"infer takes {_dtype(tensor)} codes for {name!r}. Use predict for floats."
                )
        count = len(batches[0])
        results = [np.empty((count, *t["shape"][1:]), _dtype(t)) for t in self.outputs.values()]
        if isinstance(self.machine, Native):
            self._infer_natively(self.machine, (batches, results), count, max(threads, 1))
        else:
            for i in range(count):
                ends = ([array[i : i + 1] for array in side] for side in (batches, results))
                self.machine.call(self.symbol("infer"), self.scratch, *ends)
        return dict(zip(self.outputs, results, strict=True))

    def _infer_natively(
        self, machine: Native, sides: Sequence[Sequence[Array]], count: int, threads: int
    ) -> None:
        parts = self.manifest.get("parts", 1) if count == 1 < threads else 1
        threads = min(threads, max(count, parts, 1))

        call = machine.bind_rows(self.symbol("infer_part" if parts > 1 else "infer"), sides)
        scratches = [self.scratch, *(np.empty_like(self.scratch) for _ in range(1, threads))]

        def work(share: int) -> None:
            if parts == 1:
                call(scratches[share], slice(share, None, threads))
            for part in range(share, parts, threads) if parts > 1 else ():
                call(scratches[share], slice(1), part)

        others = [_POOL.submit(work, share) for share in range(1, threads)]
        try:
            work(0)
        finally:
            for other in others:
                other.result()

    def predict(self, inputs: Mapping[str, Array], threads: int = 1) -> dict[str, Array]:
        """Batches of floats in and out, in the layout of the source model."""
        codes = {}
        batches = self._checked(inputs, source_layout=True)
        for (name, tensor), batch in zip(self.inputs.items(), batches, strict=True):
            if np.isnan(batch).any():
                raise ValueError(f"Input {name!r} holds NaN, which has no integer code.")
            steps = batch.astype(np.float32) / np.float32(tensor["scale"])
            rounded = np.trunc(steps + np.copysign(np.float64(0.5), steps, dtype=np.float64))
            kind = np.iinfo(_dtype(tensor))
            values = np.clip(rounded + tensor["zero_point"], kind.min, kind.max).astype(kind.dtype)
            codes[name] = np.moveaxis(values, 1, -1) if tensor["channels_first"] else values
        results = {}
        for name, values in self.infer(codes, threads).items():
            tensor = self.outputs[name]
            real = _real(values, tensor)
            results[name] = np.moveaxis(real, -1, 1) if tensor["channels_first"] else real
        return results

    def stream(self) -> Stream:
        return Stream(self)

    def run(self, frames: Iterable[Array]) -> Iterator[Decision]:
        """Every decision for a sequence of frames, each of shape (rx, chirps, samples)."""
        stream = self.stream()
        for frame in frames:
            if stream.push_frame(frame) and (decision := stream.decide()):
                yield decision

    def _checked(self, inputs: Mapping[str, Array], source_layout: bool) -> list[Array]:
        if set(inputs) != set(self.inputs):
            raise ValueError(f"The inputs are {list(self.inputs)}, not {list(inputs)}.")
        batches = [np.ascontiguousarray(inputs[name]) for name in self.inputs]
        for (name, tensor), batch in zip(self.inputs.items(), batches, strict=True):
            shape = tensor["shape"][1:]
            if source_layout and tensor["channels_first"]:
                shape = shape[-1:] + shape[:-1]
            if batch.shape != (len(batches[0]), *shape):
                wanted = ", ".join(map(str, ["batch", *shape]))
                raise ValueError(f"Input {name!r} must have shape ({wanted}), not {batch.shape}.")
        return batches


def _struct(*first: tuple[Any, ...], counts: str) -> np.dtype[Any]:
    return np.dtype([*first, *((name, "<u4") for name in counts.split())], align=True)


class Stream:
    """One sensor's state. `params` is the C's struct of that name, and may be edited freely."""

    def __init__(self, model: Model) -> None:
        self._model, self._spec, self._shape = model, model.manifest["pipeline"], model.frame_shape
        classes = (len(self._spec["classes"]),)
        self._kind = self._spec.get("kind", "reconstruction")
        self._names = self._spec.get("values", self._spec["classes"])
        errors, limits = ("values", "<u8", (len(self._names),)), ("thresholds", "<u8", classes)
        layout = _struct(limits, counts="min_contrast hold_frames early_exit range_rows")
        result = _struct(errors, counts="label accepted frame contrast skipped")
        if self._kind == "classifier":
            layout = _struct(("min_score", "<i4"), counts="min_contrast")
            result = _struct(("values", "<i4", classes), counts="label frame contrast skipped")
        elif self._kind == "identity":
            main = ("main_limits", "<u8", classes)
            layout = _struct(limits, main, counts="min_contrast votes_needed vote_frames")
        defaults = model.machine.read(model.symbol("default_params"), layout.itemsize)
        self.params = np.frombuffer(bytearray(defaults), layout)
        self._result = np.zeros(1, result)
        self.state = model.allocate("state")
        self.reset()
        if model.params_file:
            self.load_params(model.params_file)

    def load_params(self, path: str | Path) -> None:
        """Takes a file from `radarc calibrate`, at any time between decisions."""
        with Path(path).open("rb") as file:
            data = np.frombuffer(file.read(4096), np.uint8)
        status = 3  # Only a reconstruction head has parameter files.
        if "identity" in self._spec and self._kind == "reconstruction":
            status = self._model.machine.call(
                self._model.symbol("load_params"), self.params, data, len(data)
            )
        if status:
            cause = ("is damaged", "has a newer format", "belongs to another model")[status - 1]
            raise ValueError(f"{path} {cause}. Run `radarc calibrate` again, or remove the file.")

    def reset(self) -> None:
        self._call("reset")
        self._frame = 0

    def push(self, samples: Array) -> bool:
        """Takes any number of samples in the sensor's order. True: a decision is due."""
        samples = np.asarray(samples)
        if samples.dtype.kind not in "iu" or (
            samples.size and not 0 <= samples.min() <= samples.max() <= _ADC_MAX
        ):
            raise ValueError(f"Samples must be raw ADC counts: integers from 0 to {_ADC_MAX}.")
        flat = np.ascontiguousarray(samples, np.uint16)
        return self._call("push", flat, flat.size) == DECISION_DUE

    def push_packed(self, data: bytes) -> bool:
        """Takes the FIFO's own bytes, three for two samples."""
        return self._call("push_packed", np.frombuffer(data, np.uint8), len(data)) == DECISION_DUE

    def drop_frame(self) -> None:
        """After lost samples: the next sample starts a frame."""
        self._call("drop_frame")

    def push_frame(self, frame: Array) -> bool:
        """Takes one frame of shape (rx, chirps, samples), as recordings store it."""
        if np.shape(frame) != self._shape:
            raise ValueError(
                f"This bundle takes frames of (rx, chirps, samples) = {self._shape}, not "
                f"{np.shape(frame)}. Export it again with --radar for this sensor."
            )
        return self.push(np.stack(tuple(frame), axis=-1))

    def decide(self) -> Decision | None:
        """Judges the newest window, if there is one that has not been judged."""
        if self._call("decide", self._model.scratch, self.params, self._result):
            return None
        spec, result = self._spec, self._result[0]
        values, classes = result["values"], list(spec["classes"])
        if self._kind == "classifier":
            (output,) = self._model.outputs.values()
            scores, accepted = _real(values, output), 1 << int(result["label"])
        else:
            own = values[0] + values[-len(classes) :] if self._kind == "identity" else values
            scores, accepted = own * spec["score_per_error"], int(result["accepted"])
        # The C counts frames in 32 bits.
        frame = self._frame = self._frame + (int(result["frame"]) - self._frame) % 2**32
        return Decision(
            frame=frame,
            time_s=round((frame + 1) * spec["radar"]["frame_period_s"], 6),
            label=spec["labels"][result["label"]],
            scores=dict(zip(classes, scores.tolist(), strict=True)),
            errors=dict(zip(self._names, values.tolist(), strict=True)),
            accepted=[name for bit, name in enumerate(classes) if accepted >> bit & 1],
            contrast=int(result["contrast"]),
            skipped=int(result["skipped"]),
        )

    def _call(self, function: str, *arguments: Array | int) -> int:
        return self._model.machine.call(self._model.symbol(function), self.state, *arguments)


def _read_exactly(file: BinaryIO, size: int) -> bytes:
    """Fewer only at the end."""
    data = b""
    while len(data) < size and (more := file.read(size - len(data))):
        data += more
    return data


def read_frames(file: BinaryIO, shape: tuple[int, ...], packed: bool = False) -> Iterator[Array]:
    """Frames of (rx, chirps, samples) from a byte stream, each as soon as it is whole.

    The stream is 16-bit samples in the sensor's order, or with `packed` the FIFO's own bytes. A
    .npy file, and DreamHAT's frame headers, are recognised.
    """
    count, data = int(np.prod(shape)), _read_exactly(file, 12)
    is_array, header = data.startswith(b"\x93NUMPY\x01"), 0
    if is_array:
        data += _read_exactly(file, int.from_bytes(data[8:10], "little") - 2)
        stored, fortran, dtype = np.lib.format.read_array_header_1_0(io.BytesIO(data[8:]))
        if stored[1:] != shape or fortran or dtype != "<u2":
            raise ValueError(
                f"The stream must hold uint16 frames of {shape}, not {dtype} {stored}."
            )
        data, packed = b"", False
    elif data[:4] == bytes(4) and int.from_bytes(data[8:], "little") == count * 3 // 2:
        header, packed = 12, True
    is_checked = is_array
    size = header + (count * 3 // 2 if packed else 2 * count)
    while len(data := data + _read_exactly(file, size - len(data))) == size:
        if header and int.from_bytes(data[8:12], "little") != size - header:
            raise ValueError("The stream has lost bytes: a frame's header is out of place.")
        samples = (
            unpack(np.frombuffer(data, np.uint8)[header:]) if packed else np.frombuffer(data, "<u2")
        )
        if samples.max() > _ADC_MAX:
            raise ValueError(
                "The stream has values above 12 bits. Send 16-bit ADC counts, or for the FIFO's "
                "own bytes add --packed."
            )
        frame = (
            samples.reshape(shape)
            if is_array
            else np.moveaxis(samples.reshape(*shape[1:], -1), -1, 0)
        )
        if not is_checked:
            _check_order(frame)
        yield frame
        data, is_checked = b"", True
    if data:
        print("The last frame is cut short, and is left out.", file=sys.stderr)


def unrest(frames: Array) -> float:
    """The share of the signal that changes between chirps. It is small if the axes are right."""
    signal = frames - frames.mean(axis=-1, keepdims=True)
    moving = signal - signal.mean(axis=(0, 2), keepdims=True)
    return float((np.sum(np.abs(moving) ** 2) + 1e-9) / (np.sum(np.abs(signal) ** 2) + 1e-9))


def _check_order(frame: Array) -> None:
    """A stream has no header, but in the wrong shape or order one chirp is unlike the next."""
    planar = np.moveaxis(frame, 0, -1).reshape(frame.shape)
    found = unrest(frame[None])
    if (
        frame.shape[1] >= 4
        and np.ptp(frame) > 64
        and found > min(MAX_UNREST, 8 * unrest(planar[None]) + 0.05)
    ):
        raise ValueError(
            f"The stream does not look like frames of (rx, chirps, samples) = {frame.shape} with "
            "the antenna changing fastest. Check the sensor's settings, the order, and --packed."
        )


def unpack(packed: Array) -> Array:
    """Along the last axis, three bytes hold two samples, most significant bit first."""
    first, middle, last = (packed[..., offset::3].astype(np.uint16) for offset in range(3))
    return np.stack([first << 4 | middle >> 4, (middle & 15) << 8 | last], axis=-1)


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints a line of JSON for each decision.")
    parser.add_argument("source", help="a radar.npy, or - for a stream on standard input")
    parser.add_argument("--packed", action="store_true", help="the stream is the FIFO's own bytes")
    parser.add_argument("--params", default=True, help="a file from `radarc calibrate`")
    arguments = parser.parse_args()
    try:
        model = Model(params=arguments.params)
        if arguments.source == "-":
            frames = read_frames(sys.stdin.buffer, model.frame_shape, arguments.packed)
        else:
            frames = np.load(arguments.source, mmap_mode="r")
        for decision in model.run(frames):
            print(json.dumps(decision._asdict()), flush=True)
    except (BrokenPipeError, KeyboardInterrupt):
        os._exit(0)  # Flushing at exit would fail again.
    except (OSError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
