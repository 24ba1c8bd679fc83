"""The docs say what the code does."""

import re
from importlib import import_module

from invoke import Collection

from hermit.packs.sources import built_in_names
from hermit.tasks import namespace
from tests.generated import outdated_files
from tests.rig import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/**/*.md"))]


def test_the_generated_files_are_current():
    assert list(outdated_files()) == [], "run `./inv generate`"
    assert "running --> done" in (CHECKOUT / "docs/sessions.md").read_text()


def test_every_command_that_a_page_or_a_message_names_exists():
    texts = [file.read_text() for file in [*PAGES, *CHECKOUT.glob("hermit/**/*.py")]]
    named = {
        name
        for text in texts
        for name in re.findall(r"\bhermit ([a-z]+\.[a-z][a-z-]*[a-z])\b", text)
    }
    assert len(named) > 20
    of_packs = {
        f"{name}.{task}"
        for name in built_in_names()
        for task in Collection.from_module(
            import_module(f"hermit.builtin_packs.{name}.tasks")
        ).task_names
    }
    assert named - namespace.task_names.keys() - of_packs == set()


def test_every_link_between_pages_leads_somewhere():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    ]
    assert len(links) > 5
    assert [link for link in links if not link.exists()] == []
