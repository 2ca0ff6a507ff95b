"""A recipe, and why it was chosen, in words."""

from collections.abc import Mapping, Sequence
from typing import Any

_NAMED = 3


def _layers(names: Sequence[str], listed: bool = False) -> str:
    if "*" in names:
        return "every layer that can"
    if (listed and len(names) <= _NAMED) or any("*" in name for name in names):
        return ", ".join(names)
    return f"{len(names)} layer{'s' * (len(names) > 1)}"


def methods_text(recipe: Mapping[str, Any]) -> str:
    used = {
        "equalised": recipe["equalize"],
        "compensated rounding": recipe["rounding"] == "compensated",
        "corrected biases": recipe["correct_bias"],
    }
    return ", ".join([f"{recipe['ranges']} ranges", *(name for name, own in used.items() if own)])


def recipe_label(recipe: Mapping[str, Any], listed: bool = False) -> str:
    parts = [
        f"{kind} in {_layers(recipe[kind], listed)}" for kind in ("int16", "int4") if recipe[kind]
    ]
    if ranks := sorted(recipe["ranks"].values()):
        span = f"{ranks[0]} to {ranks[-1]}" if ranks[0] < ranks[-1] else ranks[0]
        parts.append(f"rank {span} in {_layers(list(recipe['ranks']), listed)}")
    parts = parts or ["int8" if recipe["correct_bias"] else "int8, with no method but rounding"]
    steps = {"fine-tuned": recipe["tuning_steps"], "quantization-aware": recipe["qat_steps"]}
    parts += [
        f"{kind} for {count} steps" if listed else kind for kind, count in steps.items() if count
    ]
    return ", ".join(parts) + "; int16 inputs and outputs" * recipe["int16_ports"]


def _loss_text(quality: Mapping[str, Any]) -> str:
    if "snr_db" not in quality:
        return f"about {quality['error']:.2f}% of decisions change"
    changed = f", {quality['changed']:.1f}% changed" if "changed" in quality else ""
    return f"SNR {quality['snr_db']:.1f} dB{changed}"


def promotion_text(findings: Mapping[str, Any]) -> str:
    before, after = (findings["promotion"][side] for side in ("before", "after"))
    remedy = (
        f"with int16, {_loss_text(after)}" if findings["recipe"]["int16"] else "int16 gains little"
    )
    return f"plain int8 fell short on validation data ({_loss_text(before)}); {remedy}"
