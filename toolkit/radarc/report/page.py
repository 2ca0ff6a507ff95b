"""report.json and report.html."""

from __future__ import annotations

import json
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from radarc.report.summary import resource_rows, size_text, verdict

FORMAT_VERSION = 1


def write_report(folder: Path, report: Mapping[str, Any], pictures: Mapping[str, str]) -> None:
    (folder / "report.json").write_text(json.dumps(report, indent=2) + "\n")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["size"] = size_text
    template = environment.from_string(
        files(__package__).joinpath("report.html.j2").read_text("utf-8")
    )
    page = template.render(
        **report, pictures=pictures, verdict=verdict(report), resource_rows=resource_rows(report)
    )
    (folder / "report.html").write_text(page, encoding="utf-8")
