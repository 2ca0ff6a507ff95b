"""Ways of damaging a file: blind ones, and ones that know its structure."""

import ast
import io
import json
import re
import zipfile

import numpy as np

INTEGERS = (0, 1, -1, 2, 3, 4, 7, -2, 64, 255, 1025, 65536, 2**31 - 1, -(2**31), 2**40, 2**63 - 1)
FLOATS = (0.0, -1.0, 0.5, 1e-9, 1e-38, 1e-45, 1e-320, 1e9, 3e38, 1e308, np.inf, -np.inf, np.nan)
TEXTS = ("", " ", ".", "..", "../x", "a/b", "a\0b", "a\nb", "é", "*/", "9" * 5000, "x" * 200_000)
_DEEP = "<deep>"  # `json.dumps` could not write it
_OTHERS = (None, True, [], {}, [[]], [None], {"a": 1}, [1] * 1000, 10**400, "\ud800", _DEEP)
_TYPES = ("<u2", ">i8", "u1", "<f2", "<f4", "<f16", "<c8", "?", "O", "<U3", "S0", "V4", "<M8[s]")


def in_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 8))):
        # Headers are at the start, and an archive's directory is at the end.
        near = rng.randrange(min(len(data), 160) + 1)
        at, count = (
            rng.choice((near, len(data) - near, rng.randint(0, len(data)))),
            rng.randint(1, 9),
        )
        match rng.randrange(8):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + count]
            case 2:
                data[at:at] = rng.randbytes(count)
            case 3 | 4:
                at -= at % 4
                data[at : at + 4] = (rng.choice(INTEGERS) % 2**32).to_bytes(4, "little")
            case _:
                data[at : at + 1] = rng.randbytes(1)
    return bytes(data)


def in_text(data, rng):
    """Another number or word, or a line more or less."""
    lines = data.decode().splitlines(keepends=True)
    for _ in range(rng.choice((1, 1, 2, 3))):
        at = rng.choice((rng.randrange(len(lines)), rng.randrange(min(len(lines), 5)), -1))
        parts = re.split(r"([\w.+-]+)", lines[at])
        if rng.random() < 0.15 or len(parts) < 2:
            lines[at] = rng.choice(("", "\n", lines[at] * 2, '"', rng.choice(lines)))
            continue
        place = 1 + 2 * rng.randrange(min(len(parts) // 2, rng.choice((1, 20, 20))))
        parts[place] = str(rng.choice(rng.choice((INTEGERS, FLOATS, FLOATS, TEXTS))))
        lines[at] = "".join(parts)
    return "".join(lines).encode()


def _places(value):
    keys = value if isinstance(value, dict) else range(len(value))[:8]
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])


def in_json(data, rng):
    root = [json.loads(data)]
    for _ in range(rng.choice((1, 1, 1, 2))):
        places = list(_places(root))
        (owner, key), (other, other_key) = rng.choice(places), rng.choice(places)
        alike = {int: INTEGERS, float: FLOATS, str: TEXTS}.get(type(owner[key]), _OTHERS)
        chance = rng.random()
        if chance < 0.15 and owner is not root:
            del owner[key]
        else:
            new = rng.choice(rng.choice((alike, alike, alike, INTEGERS, FLOATS, TEXTS, _OTHERS)))
            owner[key] = json.loads(json.dumps(other[other_key] if chance < 0.3 else new))
    return json.dumps(root[0]).replace(f'"{_DEEP}"', "[" * 20_000 + "]" * 20_000).encode()


def in_npy(data, rng):
    """Another header over the same bytes, or other values under it."""
    end = data.index(b"\n") + 1
    header, body = ast.literal_eval(data[10:end].decode()), data[end:]
    shape = list(header["shape"])
    match rng.randrange(6):
        case 0:
            header["descr"] = rng.choice((*_TYPES, [("a", "<u2")], ("<u2", (3,))))
        case 1:
            shape = rng.sample([*shape, 1], rng.randint(0, len(shape) + 1))
        case 2:
            body = in_array(np.frombuffer(body, header["descr"]), rng).tobytes()
        case _:
            for _ in range(rng.randint(1, 2)):
                shape[rng.randrange(len(shape))] = rng.choice((*INTEGERS, 10**30, True))
    header |= {"shape": tuple(shape), "fortran_order": rng.random() < 0.3}
    text = repr(header).encode() + b"\n"
    return data[:8] + len(text).to_bytes(2, "little") + text + body


def in_array(values, rng):
    """One value, or all of them."""
    values, where = values.copy(), rng.choice((rng.randrange(max(values.size, 1)), slice(None)))
    if values.size:
        with np.errstate(all="ignore"):
            new = np.array(rng.choice(FLOATS if values.dtype.kind in "fc" else INTEGERS))
            values.flat[where] = new.astype(values.dtype)
    return values


def reshaped(values, rng):
    """Other values, another type or another shape."""
    match rng.randrange(5):
        case 0:
            return values.astype(rng.choice(("f2", "f8", "i1", "i8", "u4", "?")))
        case 1:
            return rng.choice((values[None], values.ravel(), values.ravel()[:0], values.T))
        case 2:
            return values[: len(values) // 2] if values.ndim else values[None]
    return in_array(values, rng)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return file.getvalue()


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def in_archive(data, rng):
    members = unzipped(data)
    (name,) = rng.choices(list(members), [min(len(own), 2000) for own in members.values()])
    if rng.random() < 0.1:
        del members[name]
    else:
        members[name] = damaged(name, members[name], rng)
    return zipped(members)


_BY_SUFFIX = {
    "json": in_json,
    "npy": in_npy,
    **dict.fromkeys(("npz", "pt2", "keras"), in_archive),
    **dict.fromkeys(("cfg", "csv", "dat", "data", "imsession", "label"), in_text),
}


def damaged(name, data, rng, knowing=None):
    knowing = knowing or _BY_SUFFIX.get(name.rpartition(".")[2], in_bytes)
    return (knowing if rng.random() < 0.7 else in_bytes)(data, rng)
