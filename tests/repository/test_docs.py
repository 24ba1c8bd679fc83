"""The docs say what the code does."""

import re
from importlib import import_module

import pytest
from invoke import Collection

from hermit.model.flows.flow import Flow
from hermit.model.text import flag_of
from hermit.packs.sources import built_in_names
from hermit.store.yaml.reading import read_record
from hermit.store.yaml.tree import load
from hermit.tasks import namespace
from tests.support.manual import PAGES, README, anchors_of, fences_in, links_in, spans_in
from tests.support.rig import CHECKOUT
from tools.generated import outdated_files

# A call ends where a comment, a pipe or the next command begins.
_CALL = re.compile(r"(?<![^\s(])hermit ([a-z][\w.*-]*)([^#|&;\n]*)")
# Neither quoted text nor the name of the container is part of a call.
_NO_CALL = re.compile(r"""'[^'\n]*'|"[^"$\n]*"|compose (exec|run --rm) hermit""")
_FLAG = re.compile(r"--[a-z][a-z-]*")
_FILE_ENDINGS = (".yaml", ".toml", "watcher.log", ".lock", ".json", ".worktree")


@pytest.fixture(scope="module")
def flags():
    """Those of each command, the built-in packs' too."""
    of_packs = Collection()
    for name in built_in_names():
        tasks = import_module(f"hermit.builtin_packs.{name}.tasks")
        of_packs.add_collection(Collection.from_module(tasks), name)
    parsers = [*namespace.to_contexts(), *of_packs.to_contexts()]
    known = {parser.name: {*parser.flag_names(), "--help"} for parser in parsers}
    for name, text in flows_in_the_manual():
        params = read_record(Flow, load(text.encode()), None).params
        known[f"flow.{name}"] = known["flow.run"] - {"--name", "--param"} | {*map(flag_of, params)}
    return known


def flows_in_the_manual():
    """The name and text of each flow that a page writes, or that a built-in pack ships."""
    yield "release", fences_in(CHECKOUT / "docs/work/flows.md")[0][1]
    tutorial = (CHECKOUT / "docs/start/tutorial.md").read_text()
    yield from re.findall(r"state/flows/(\w+).yaml <<'END'\n(.*?)END\n", tutorial, re.DOTALL)
    for file in CHECKOUT.glob("hermit/builtin_packs/*/flows/*.yaml"):
        yield file.stem, file.read_text()


def groups_in(flags):
    return {name.partition(".")[0] for name in flags if "." in name}


def calls_in(page):
    """Each `hermit NAME --flag` in its code, as the command or its group, and the flags."""
    scripts = [text for language, text in fences_in(page) if language in ("sh", "yaml")]
    for code in [*spans_in(page), *scripts]:
        for name, rest in _CALL.findall(_NO_CALL.sub("TEXT", code)):
            yield re.sub(r"\.(\*|NAME|)$", "", name), set(_FLAG.findall(rest))


def unknown(calls, flags):
    return [
        (page, name, used) for page, name, used in calls if name not in flags or used - flags[name]
    ]


def test_the_generated_files_are_current():
    assert list(outdated_files()) == [], "run `./inv generate`"
    assert "running --> done" in (CHECKOUT / "docs/work/sessions.md").read_text()


def test_every_call_on_a_page_is_of_a_command_and_its_flags(flags):
    known = {group: {"--help"} for group in groups_in(flags)} | flags
    calls = [(page.name, *call) for page in PAGES for call in calls_in(page)]
    assert ("README.md", "hatch", {"--path", "--yes"}) in calls
    assert unknown(calls, known) == []


def test_every_command_that_a_page_names_without_hermit_exists(flags):
    keys = set(spans_in(CHECKOUT / "docs/reference/keys.md"))
    named = [
        (page.name, found[0], set(_FLAG.findall(span)))
        for page in PAGES
        for span in spans_in(page)
        if (found := re.match(r"([a-z]+)\.[a-z_-]+(?= |$)", span))
        and found[1] in groups_in(flags)
        and found[0] not in keys
        and not found[0].endswith(_FILE_ENDINGS)
    ]
    assert len(named) > 100
    assert unknown(named, flags) == []


def test_every_command_that_a_message_names_exists(flags):
    files = [
        file for ending in ("py", "html", "md") for file in CHECKOUT.glob(f"hermit/**/*.{ending}")
    ]
    named = {
        name
        for file in files
        for name in re.findall(r"\bhermit ([a-z]+\.[a-z][a-z-]*[a-z])\b", file.read_text())
    }
    assert len(named) > 20
    assert named - flags.keys() == set()


def test_every_link_leads_to_a_file_and_a_heading():
    links = [(page.name, *link) for page in PAGES for link in links_in(page)]
    assert ("README.md", CHECKOUT / "docs/work/workers.md", "codex") in links
    broken = [
        (page, file.name, anchor)
        for page, file, anchor in links
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    listed = {file for file, _ in links_in(README)}
    of_packs = links_in(CHECKOUT / "docs/packs/packs.md")
    listed |= {file for file, _ in of_packs if file.parent.name == "packs"}
    assert [page.name for page in CHECKOUT.glob("docs/**/*.md") if page not in listed] == []


def test_each_name_in_the_tour_is_defined_in_the_file_that_it_links_to():
    tour = CHECKOUT / "docs/development/tour.md"
    links = re.findall(r"\[`([\w.]+)`\]\((\S+?\.py)\)", tour.read_text())
    named = [(part, tour.parent / file) for name, file in links for part in name.split(".")]
    missing = [
        name for name, file in named if not re.search(rf"(def|class) {name}\b", file.read_text())
    ]
    assert len(links) > 25 and missing == []


def test_the_tour_has_every_package_and_the_glossary_names_only_code_that_exists():
    tour = set(spans_in(CHECKOUT / "docs/development/tour.md"))
    packages = {f"{each.parent.name}/" for each in CHECKOUT.glob("hermit/*/__init__.py")}
    assert packages - tour == set()
    rows = (CHECKOUT / "docs/start/glossary.md").read_text().splitlines()
    cells = (row.split("|")[-2] for row in rows if row.startswith("|"))
    paths = [path for cell in cells for path in re.findall("`(.+?)`", cell)]
    assert paths and [path for path in paths if not (CHECKOUT / "hermit" / path).exists()] == []
