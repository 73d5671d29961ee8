"""The man pages name exactly what the programs have, and the manual's references resolve."""
import re

from harness import case, contains, expect
from harness.stage import TESTS

from . import pages

NO_CLUSTER = {"start": False, "drover_only": True}
OPTION = r"(?<![\w-])--?[A-Za-z][a-z-]*"


def source(path):
    return (TESTS.parent / path).read_text()


def listed_options(page):
    """Those that have an entry of their own."""
    entries = re.findall(r"^\.It (Fl .*)", source(f"man/{page}"), re.M)
    return {f"-{name}" for entry in entries for name in re.findall(r"Fl (\S+)", entry)}


def usage(c, program, *words):
    done = c.run(c.programs() / program, *words)
    return done.stdout + done.stderr


def offered_options(text):
    """Those in the left column of a usage text."""
    columns = re.findall(r"^ +(-\S+(?: -\S+)?)", text, re.M)
    return set(re.findall(OPTION, " ".join(columns)))


@case(**NO_CLUSTER)
def the_daemons_options(c):
    expect(listed_options("drover-slurmd.8"), offered_options(usage(c, "drover-slurmd", "-h")),
           "the page's options")


@case(**NO_CLUSTER)
def the_shepherds_options(c):
    accepted = set(re.findall(r'strcmp\(argv\[1\], "(--\w+)"', source("stepd/main.c")))
    expect(listed_options("drover-stepd.8"), accepted, "the page's options")


@case(**NO_CLUSTER)
def the_commands_and_their_options(c):
    texts = [usage(c, "drover", *words, "--help") for words in ([], ["doctor"], ["run"])]
    options = offered_options("".join(texts))
    commands = set(re.findall(r"^  ([a-z]+) ", texts[0].partition("Examples:")[0], re.M))
    expect(listed_options("drover.1"), options, "the page's options")
    expect(set(re.findall(r"^\.It Cm (\w+)", source("man/drover.1"), re.M)), commands,
           "the page's commands")
    completed = set(re.findall(r"[\w-]+", " ".join(
        re.findall(r"choices='(.*?)'", source("packaging/drover.bash")))))
    expect({word for word in options | commands if len(word) > 2} - completed, set(),
           "words that bash does not complete")


@case(**NO_CLUSTER)
def the_keys_and_their_defaults(c):
    table = contains(source("slurmd/conf/keys.c"), r"(?s)drover_keys\[\] = \{(.*?)\n\};", "keys")[1]
    keys = dict(re.findall(r'\{ "(\w+)",(.*)', table))
    entries = dict(re.findall(r"(?ms)^\.It Cm (\w+)(.*?)(?=^\.It|^\.El)",
                              source("man/drover.conf.5")))
    expect(set(entries), set(keys), "the page's keys")
    for key, row in keys.items():
        for default in re.findall(r'DEFAULT\("(.*?)"\)', row):
            contains(entries[key], rf"The default is {default}\.", key)


@case(**NO_CLUSTER)
def the_packages_have_the_programs_version(c):
    version = re.escape(usage(c, "drover", "--version").split()[1])
    contains(source("packaging/drover.spec"), rf"\nVersion: +{version}\n", "the spec")
    contains(source("packaging/debian/changelog"), rf"^drover \({version}-", "Debian's changelog")
    contains(source("CHANGELOG.md"), rf"\n## {version}\n", "the changelog")


@case(**NO_CLUSTER)
def the_administrators_part_is_short(c):
    words = sum(len(page.read_text().split()) for page in pages.ADMIN)
    expect(0 < words < 8000, True, f"whether its {words} words are under 8,000")


@case(**NO_CLUSTER)
def links_resolve_and_reach_every_page(c):
    broken, reached = [], set()
    for page in pages.ALL:
        for link in pages.links(page):
            path, _, anchor = link.partition("#")
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or anchor and anchor not in pages.anchors(target):
                broken.append(f"{page.name}: {link}")
            if target != page:
                reached.add(target)
    expect(broken, [], "broken links")
    expect(set(pages.ALL) - reached, {pages.TOP / "README.md"}, "pages that nothing links to")


def missing(pattern, files, path_of=lambda name: name):
    """The cited files that do not exist. `pattern` finds the citations in `files`."""
    cited = {(file.name, name) for file in files
             for name in re.findall(pattern, file.read_text(errors="replace"))}
    expect(bool(cited), True, f"whether {pattern} finds anything")
    return sorted((file, name) for file, name in cited if not (pages.TOP / path_of(name)).exists())


@case(**NO_CLUSTER)
def cited_files_exist(c):
    folders = "cgroup cli common packaging proto scripts slurmd stepd tests".split()
    sources = [file for folder in [*folders, "man"] for file in (pages.TOP / folder).rglob("*")
               if file.is_file() and file.suffix != ".pyc"]
    everything = [*sources, pages.TOP / "Makefile", *pages.ALL]
    expect(missing(r"(?<![\w/])(?:docs/[\w/-]+\.\w+|man/drover[\w.-]*\.\d)", everything), [],
           "cited pages that do not exist")
    expect(missing(r"\bdrover[\w.-]*\(\d\)", everything,
                   lambda name: "man/" + name.replace("(", ".")[:-1]), [],
           "cited man pages that do not exist")
    expect(missing(rf"`((?:{'|'.join(folders)})/[\w./-]*)`", pages.ALL), [],
           "cited sources that do not exist")
