"""Damage to models and checkpoints that leaves their containers whole."""

import copy
import json

import numpy as np
import onnx
import safetensors.numpy
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import Builder

from radarc.formats.tflite.schema import IDENTIFIER
from tests.fuzz.mutations import FLOATS, INTEGERS, TEXTS, in_json, reshaped


def _messages(message):
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for part in value if field.is_repeated else [value]:
                yield from _messages(part)


def _change_list(items, new, rng):
    at = rng.randrange(len(items)) if items else None
    if at is None or rng.random() < 0.2:
        items.append(new)
    elif rng.random() < 0.3:
        del items[at]
    else:
        del items[at]
        items.insert(at, new)


def _change_message(model, rng):
    message = rng.choice(list(_messages(model)))
    present = [field for field, _ in message.ListFields()]
    field = rng.choice(present if present and rng.random() < 0.9 else message.DESCRIPTOR.fields)
    old = getattr(message, field.name)
    if rng.random() < 0.1:
        return message.ClearField(field.name)
    if field.message_type:
        return field.is_repeated and old and _change_list(old, copy.copy(rng.choice(old)), rng)
    names = [name for node in model.graph.node for name in (*node.input, *node.output)]
    words = [node.op_type for node in model.graph.node] if field.name == "op_type" else names
    choices = {
        field.TYPE_STRING: rng.choice((words or TEXTS, words or TEXTS, TEXTS)),
        field.TYPE_BYTES: (b"", b"\xff", b"SAME_UPPER", b"VALID", b"linear", bytes(64)),
        field.TYPE_FLOAT: FLOATS,
        field.TYPE_DOUBLE: FLOATS,
        field.TYPE_INT64: INTEGERS,
        field.TYPE_ENUM: range(2),
    }
    new = rng.choice(choices.get(field.type, range(30)))
    return _change_list(old, new, rng) if field.is_repeated else setattr(message, field.name, new)


def in_onnx(data, rng):
    model = onnx.load_from_string(data)
    stored = [tensor for tensor in model.graph.initializer if not tensor.external_data]
    if stored and rng.random() < 0.3:
        tensor = rng.choice(stored)
        values = reshaped(onnx.numpy_helper.to_array(tensor), rng)
        tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
    else:
        for _ in range(rng.choice((1, 1, 2))):
            _change_message(model, rng)
    return model.SerializeToString()


def _fields(table):
    for name, value in vars(table).items():
        if value is not None:
            yield table, name
        for part in value if isinstance(value, list) else [value]:
            if hasattr(part, "Pack"):
                yield from _fields(part)


def _changed_field(name, old, rng):
    small = (*range(12), *(n for n in INTEGERS if abs(n) <= 2**31))
    if isinstance(old, bool):
        return not old
    if isinstance(old, int | float):
        return rng.choice(small if isinstance(old, int) else FLOATS)
    if isinstance(old, bytes):
        return rng.choice((None, b"\xff", *map(str.encode, TEXTS)))
    if not isinstance(old, list | np.ndarray) or not len(old) or rng.random() < 0.1:
        return None
    if name == "data":
        return reshaped(old.view("i4" if len(old) % 4 == 0 else "i1"), rng).ravel().view(np.uint8)
    items, kind = list(old), type(old[0])
    new = rng.choice(items if isinstance(old, list) else FLOATS if kind is np.float32 else small)
    _change_list(items, new, rng)
    return items if isinstance(old, list) else np.array(items, kind)


def packed_tflite(model):
    builder = Builder()
    builder.Finish(model.Pack(builder), IDENTIFIER)
    return bytes(builder.Output())


def in_tflite(data, rng):
    while True:
        model = schema.ModelT.InitFromPackedBuf(data, 0)
        # Each kind of field is as likely as any other, however many tensors there are.
        fields = list(_fields(model))
        name = rng.choice(sorted({name for _, name in fields}) + ["inputs", "shape", "data"] * 4)
        table = rng.choice([table for table, own in fields if own == name] or [model.buffers[0]])
        try:
            with np.errstate(all="ignore"):
                setattr(table, name, _changed_field(name, getattr(table, name), rng))
            return packed_tflite(model)
        except TypeError, OverflowError:
            continue  # The field has no room for that value.


def in_checkpoint(data, rng):
    arrays = safetensors.numpy.load(data)
    metadata = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]
    if rng.random() < 0.6:
        metadata = {key: in_json(text, rng).decode() for key, text in metadata.items()}
    else:
        stored = [name for name in sorted(arrays) if "/" in name]
        name = rng.choice(rng.choice((stored, sorted(arrays))))
        values = arrays.pop(name)
        if rng.random() < 0.9:
            arrays[name] = np.ascontiguousarray(reshaped(values, rng))
    return safetensors.numpy.save(arrays, metadata)
