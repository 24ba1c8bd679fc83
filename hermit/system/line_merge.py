"""A three-way merge of text, done by `git merge-file`."""

from pathlib import Path
from tempfile import TemporaryDirectory

from hermit.system.git_calls import GitFailed, run_git


def merge_lines(
    ours: bytes, base: bytes, theirs: bytes, *, keep_both: bool = False
) -> bytes | None:
    """Merge two versions of `base` line by line, or return None if that fails.

    It fails if they are not text, or if they conflict. With `keep_both`, a conflict keeps the lines
    of both sides instead.
    """
    if b"\r\n" in ours and b"\r" not in base + theirs:  # an editor has changed every line's end
        base, theirs = base.replace(b"\n", b"\r\n"), theirs.replace(b"\n", b"\r\n")
    versions = {"ours": ours, "base": base, "theirs": theirs}
    options = ["--stdout", "--union"] if keep_both else ["--stdout"]
    with TemporaryDirectory() as folder:
        for name, data in versions.items():
            Path(folder, name).write_bytes(data)
        try:
            return run_git(Path(folder), "merge-file", *options, *versions)
        except GitFailed:
            return None
