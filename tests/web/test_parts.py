"""The dashboard's pure parts."""

import pytest

from hermit.model.errors import Refusal
from hermit.projects.git.differences import FileCount
from hermit.proposals.edits import FileEdit
from hermit.proposals.edits import diff_lines as unified_lines
from hermit.views.diffs.files import FileDiff, split_patch, split_plain_patch
from hermit.web.address import read_address
from hermit.web.markdown import markdown
from hermit.web.pages.diffs import diff_lines

LINK = '<a href="https://far.invalid/x" rel="noopener noreferrer">'


@pytest.mark.parametrize(
    ("typed", "html"),
    [
        ("# Top", "<h3>Top</h3>"),
        ("<b onclick=x>", "<p>&lt;b onclick=x&gt;</p>"),
        ("![a chart](https://far.invalid/x)", f"<p>{LINK}[image: a chart]</a></p>"),
        ("[a](javascript:x)", "<p>[a](javascript:x)</p>"),
        ("[a](//far.invalid)", '<p><a rel="noopener noreferrer">a</a></p>'),
        ('```x" onclick=y\n<i>\n```', "<pre><code>&lt;i&gt;\n</code></pre>"),
        ("\x1b[31mred\udc80", "<p>red</p>"),
        pytest.param("<" * 200_001, f"<pre>{'&lt;' * 200_001}</pre>", id="very long"),
    ],
)
def test_markdown_runs_and_loads_nothing(typed, html):
    assert markdown(typed).strip() == html


@pytest.mark.parametrize(
    ("typed", "origin", "path"),
    [
        (" HTTPS://Far.invalid:443/ ", "https://far.invalid", ""),
        ("http://localhost:9000/a/b/", "http://localhost:9000", "/a/b"),
        ("http://[::1]:9000", "http://[::1]:9000", ""),
        ("https://bücher.invalid", "https://xn--bcher-kva.invalid", ""),
    ],
)
def test_an_address_is_read_as_a_browser_sends_it(typed, origin, path):
    assert (read_address(typed).origin, read_address(typed).path) == (origin, path)


@pytest.mark.parametrize(
    "typed",
    ["x", "ftp://x", "https://", "https://x:y", "https://u@x", "http://x/?a", "http://x/.."],
)
def test_what_is_no_plain_address_is_refused(typed):
    with pytest.raises(Refusal, match="--public-url"):
        read_address(typed)


def test_a_diff_hides_no_changed_line():
    heading = "diff --git a/x b/x\nindex 1..2\n--- a/x\n+++ b/x\n"
    patch = f"{heading}@@ -1,2 +1,2 @@\n same\n--- a/y\n+++ b/y\u202e\n"
    patch += "diff --git a/z b/z\nold mode 100644\n"
    assert diff_lines(split_patch(patch, [FileCount(name, None, 1, 1) for name in "xz"])) == [
        ("file", "x"),
        ("hunk", "@@ -1,2 +1,2 @@"),
        ("same", " same"),
        ("removed", "--- a/y"),
        ("added", "+++ b/y\\u202e"),
        ("file", "z"),
        ("hunk", "old mode 100644"),
    ]
    long = FileDiff("x", None, 5000, 0, heading + "@@ -0,0 +1,5000 @@\n" + "+x\n" * 5000)
    assert "too long" in diff_lines([long])[-1].text


def test_a_proposals_diff_has_each_file_and_every_line():
    edits = [FileEdit("x", b"same\n-- a/y\n", b"same\n++ b/y\n"), FileEdit("z", None, b"new\n")]
    patch = "".join(line for edit in edits for line in unified_lines(edit))
    assert [text for kind, text in diff_lines(split_plain_patch(patch)) if kind != "hunk"] == [
        *("x", " same", "--- a/y", "+++ b/y"),
        *("z", "+new"),
    ]
