"""Reads the manual's Markdown: its headings, links and blocks of code."""
import re

from harness.stage import TESTS

TOP = TESTS.parent
ADMIN = sorted(TOP.glob("docs/admin/*.md"))  # the generated tables are in a folder below
ALL = [TOP / "README.md", TOP / "CHANGELOG.md", *sorted(TOP.glob("docs/**/*.md"))]
BLOCK = r"(?ms)^ *```(\w*)\n(.*?)^ *```$"
HEADING = r"(?m)^#+ (.*)$"


def prose(page):
    return re.sub(BLOCK, "", page.read_text())


def anchor(heading):
    """As GitHub makes it."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def anchors(page):
    return {anchor(heading) for heading in re.findall(HEADING, prose(page))}


def links(page):
    return re.findall(r"\]\(([^)]+)\)", prose(page))


def blocks(page):
    """Yields each one's name, language and text. A name is "install#upgrade", after the heading
    above; a second block there is "install#upgrade:2"."""
    text, names = page.read_text(), []
    for block in re.finditer(BLOCK, text):
        heading = re.findall(HEADING, re.sub(BLOCK, "", text[:block.start()]))[-1]
        names.append(f"{page.stem}#{anchor(heading)}")
        count = names.count(names[-1])
        yield names[-1] + f":{count}" * (count > 1), block[1], block[2]
