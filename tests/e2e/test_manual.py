"""The man pages name exactly what the programs have, and the manual's scripts work."""
import re

from harness import ROOT, case, contains, expect
from harness.stage import TESTS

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


@case(drover_only=True)
def the_health_check_drains_only_an_unfit_node(c):
    page = source("docs/admin/troubleshooting.md")
    text = contains(page, r"(?s)```sh\n(#!/bin/sh\n.*?)```", "it")[1]
    env = {"PATH": f"/bin:{c.programs()}", "SLURMD_NODENAME": "n1"}
    c.output("sh", "-c", text, env=env, user=ROOT)
    expect(c.node_states(), {"n1": "idle"}, "a fit node")
    (c.spool() / "journal").chmod(0o777)
    c.output("sh", "-c", text, env=env, user=ROOT)
    contains(c.output("sinfo", "-ho", "%t %E"), "^drain FAIL spool ", "an unfit one")
