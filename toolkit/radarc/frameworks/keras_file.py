"""What a .keras file may hold. Keras's safe mode has had holes, and it has no limit on size."""

import io
import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from math import prod
from pathlib import Path
from typing import Any

from radarc.containers import MAX_TEXT_BYTES, open_archive
from radarc.formats.limits import MAX_MODEL_BYTES, MAX_VALUES, Allowance

_PARTS = (
    "activations|constraints|dtype_policies|initializers|layers|models|ops|quantizers|regularizers"
)
_MODULES = re.compile(rf"builtins|keras|keras(\.src)?\.({_PARTS})(\.\w+)*")
# These hold code, or read a file that they name.
_REFUSED = re.compile(
    "Lambda|__lambda__|TFSMLayer|TorchModuleWrapper|JaxLayer|FlaxLayer|.*Lookup|TextVectorization"
)


def check_keras_file(path: Path, keras: Any) -> None:
    """Raises ValueError, or whatever Keras makes of a damaged description."""
    with open_archive(path, MAX_MODEL_BYTES) as archive:
        config = json.loads(archive.read("config.json", MAX_TEXT_BYTES))
        config.pop("compile_config", None)
        for module, name in _objects(config):
            if _REFUSED.fullmatch(name) or not (module is None or _MODULES.fullmatch(module)):
                raise ValueError(f"it has a {name} from {module}")
        for member in archive.sizes:
            data = archive.read(member)  # This also proves it whole.
            if member.endswith(".h5"):
                _check_weights(data)
    # Keras lists the weights that it has yet to make by thread, so this list goes with its thread.
    with ThreadPoolExecutor(1) as thread:
        Allowance(MAX_VALUES, "weights").take(thread.submit(_weight_count, config, keras).result())


def _objects(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, dict) and "class_name" in value:
        yield value.get("module"), value["class_name"]
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _objects(part)


def _check_weights(data: bytearray) -> None:
    import h5py

    weights = Allowance(4 * MAX_VALUES, "bytes of weights")
    links: list[tuple[str, Any]] = []
    with h5py.File(io.BytesIO(data), "r") as file:
        file.visititems_links(lambda name, link: links.append((name, link)))
        for name, link in links:
            # Looking any other kind of link up would follow it.
            own = file[name] if isinstance(link, h5py.HardLink) else None
            if isinstance(own, h5py.Dataset) and not (own.external or own.is_virtual):
                weights.take(own.nbytes)
            elif not isinstance(own, h5py.Group):
                raise ValueError("its weights refer to another file")


def _weight_count(config: dict[str, Any], keras: Any) -> int:
    with keras.StatelessScope(initialize_variables=False):
        model = keras.saving.deserialize_keras_object(config, safe_mode=True)
        if not isinstance(model, keras.Model):
            raise ValueError("it holds no model")
        return sum(prod(weight.shape) for weight in model.weights)
