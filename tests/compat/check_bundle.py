"""Runs a bundle's .tflite in another TFLite runtime, beside the bundle's own C.

usage: check_bundle.py tensorflow|tflite_runtime BUNDLE
"""

import importlib
import json
import sys
from pathlib import Path

import numpy as np


def runtime(name):
    if name == "tensorflow":
        import tensorflow as tf

        return tf.__version__, tf.lite.Interpreter, tf.lite.experimental.OpResolverType
    import tflite_runtime
    from tflite_runtime import interpreter

    return tflite_runtime.__version__, interpreter.Interpreter, interpreter.OpResolverType


def main(name, bundle):
    version, interpreter_class, resolvers = runtime(name)
    sys.path.insert(0, bundle)
    stem = json.loads(Path(bundle, "manifest.json").read_text())["name"]
    model, rng = importlib.import_module(stem).Model(), np.random.default_rng(0)
    inputs = {n: rng.integers(-128, 128, t["shape"], np.int8) for n, t in model.inputs.items()}
    expected = model.infer(inputs)
    # Only the reference kernels promise our bits. The default ones round in their own way.
    for resolver, allowed in ((resolvers.BUILTIN_REF, 0), (resolvers.AUTO, 2)):
        interpreter = interpreter_class(
            f"{bundle}/{stem}.tflite", experimental_op_resolver_type=resolver
        )
        interpreter.allocate_tensors()
        for details in interpreter.get_input_details():
            interpreter.set_tensor(details["index"], inputs[details["name"]])
        interpreter.invoke()
        found = {
            d["name"]: interpreter.get_tensor(d["index"]) for d in interpreter.get_output_details()
        }
        error = np.mean([np.abs(found[n].astype(int) - v).mean() for n, v in expected.items()])
        print(f"{name} {version}, {resolver.name}: {error:.3f} steps from the C on average")
        assert list(found) == list(expected) and error <= allowed


if __name__ == "__main__":
    main(*sys.argv[1:])
