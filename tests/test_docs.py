from pathlib import Path

from radarc.formats.operator_table import operator_tables

DOCS = Path(__file__).parents[1] / "docs"


def test_the_operator_tables_are_those_of_the_code():
    assert (DOCS / "ops.md").read_text().endswith(operator_tables())
