"""The table of intended differences in docs/admin/tables/differences.md."""
import re

from harness.stage import TESTS

from .intended import ROWS

PAGE = TESTS.parent / "docs/admin/tables/differences.md"
HEAD = "| With `slurmd` | With drover | Why |\n|---|---|---|\n"


def updated():
    """The page as it should be."""
    table = HEAD + "".join(f"| {row.stock} | {row.drover} | {row.reason} |\n" for row in ROWS)
    before, after = re.split(rf"{re.escape(HEAD)}(?:\|.*\n)*", PAGE.read_text())
    return before + table + after
