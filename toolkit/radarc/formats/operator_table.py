"""The manual's tables of operators: `python -m radarc.formats.operator_table` prints them."""

from typing import Any

from radarc.formats.onnx.reader import reads as onnx_operators
from radarc.formats.registry import Registry
from radarc.formats.tflite.reader import reads as tflite_operators


def _table(title: str, registry: Registry[Any]) -> str:
    rows = (
        f"| {', '.join(f'`{name}`' for name in names)} | {conditions} |"
        for names, conditions in registry.rows()
    )
    return "\n".join([f"## {title}", "", "| Operators | Conditions |", "|---|---|", *rows, ""])


def operator_tables() -> str:
    return "\n".join([_table("ONNX", onnx_operators), _table("TFLite", tflite_operators)])


if __name__ == "__main__":
    print(operator_tables(), end="")
