"""report.json and report.html."""

import json
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from radarc.report.accuracy import worst_auroc_loss
from radarc.report.choices import methods_text
from radarc.report.cost_plots import front_plot, layer_plots, memory_plot
from radarc.report.errors import worst_snr_db
from radarc.report.front import FIGURES, front_points
from radarc.report.summary import choice_rows, reshaping_rows, resource_rows, verdict
from radarc.report.text import PRECISION_NAMES, count_text, size_text

FORMAT_VERSION = 1


def conclusion(report: Mapping[str, Any]) -> str:
    """What a reader needs if they read nothing else."""
    if not report["passed"]:
        failed = next(check for check in report["checks"] if not check["passed"])
        return (
            f"A check failed, so this export has no library and no sources: {failed['name']}: "
            f"{failed['detail']}."
        )
    flash, ram = (size_text(report["resources"][f"{kind}_bytes"]) for kind in ("flash", "ram"))
    text = (
        f"The C equals the integer model bit for bit, and takes {flash} of flash and {ram} of RAM."
    )
    against = "the original float model" if report["reshaping"] else "float"
    if accuracy := report["accuracy"]:
        own = report["reshaping"] or {**accuracy, "changed": accuracy["changed_decisions"]["value"]}
        loss = worst_auroc_loss(own)
        data = "simulated" if accuracy["data"] == "simulated" else "recorded"
        text += f" Against {against}, on held-out {data} data, "
        text += f"it changes {own['changed']:.2f}% of the decisions, and "
        text += (
            f"the worst class loses {loss:.2f} points of AUROC."
            if loss > 0
            else "no class loses AUROC."
        )
    elif errors := report["reshaping"] or report["errors"]:
        worst = worst_snr_db(errors)
        text += (
            f" Against {against}, the worst output has a signal to error ratio of {worst:.1f} dB."
        )
    return text


def write_report(folder: Path, report: Mapping[str, Any], pictures: Mapping[str, str]) -> None:
    (folder / "report.json").write_text(json.dumps(report, indent=2) + "\n")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters.update(size=size_text, count=count_text, methods=methods_text)
    template = environment.from_string(
        files(__package__).joinpath("report.html.j2").read_text("utf-8")
    )
    found, layers = report["quantization"] or {}, report["layers"]
    points = front_points(found["trials"], found["recipe"]) if "trials" in found else []
    page = template.render(
        **report,
        pictures={**pictures, "layers": layer_plots(layers), "memory": memory_plot(layers)},
        verdict=verdict(report),
        conclusion=conclusion(report),
        rows=[*choice_rows(report), *reshaping_rows(report), *resource_rows(report)],
        points=points,
        front=points and front_plot(points, found["original"], found.get("budget", {})),
        figure_names=FIGURES,
        precision_names=PRECISION_NAMES,
    )
    (folder / "report.html").write_text(page, encoding="utf-8")
