"""Breaks the code in a throw-away worktree, to test whether `verify` notices."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from hermit.projects.git.repo import Repo

_SOURCES = frozenset(
    {
        *(".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".vue", ".svelte"),
        *(".rs", ".go", ".c", ".h", ".cc", ".cpp", ".hpp", ".cs", ".java", ".kt", ".scala"),
        *(".swift", ".rb", ".php", ".pl", ".lua", ".ex", ".hs", ".ml", ".dart", ".zig", ".sh"),
    }
)
_TESTS = re.compile(r"(^|[/._-])(tests?|specs?|testing|testdata|conftest|e2e)([/._-]|$)|Tests?\.")
# A check that fails on one of these has not shown that it reaches the code.
_TOOLING = re.compile(
    r"(^|/)(\.|(setup|noxfile|manage|hatch_build)\.py$|build\.rs$)|\.(config|conf|setup)\.\w+$"
)
PYTHON_TESTS = re.compile(r"\b(pytest|unittest)\b")
_NO_LANGUAGE = b") ] } this file was broken by hermit doctor\n"
_FAILS_ON_IMPORT = b'\n\nraise RuntimeError("broken by hermit doctor")\n'


def broken_sources(directory: Path, verify: str) -> dict[Path, bytes]:
    """Return broken content for each source file, on which the project's tests must fail."""
    names = Repo(directory).names("ls-files", "-z")
    names = [name for name in names if _is_source(directory, name)]
    # A script that the command names is the check itself, unless it is all there is.
    words = {word.removeprefix("./") for word in verify.split()}
    names = [name for name in names if name not in words] or names
    python = [name for name in names if name.endswith(".py")]
    if python and PYTHON_TESTS.search(verify):
        # A linter, or another language's tests, must not fail in the place of Python's.
        paths = (directory / name for name in python)
        return {path: path.read_bytes() + _FAILS_ON_IMPORT for path in paths}
    return {directory / name: _NO_LANGUAGE for name in names}


@contextmanager
def files_changed(contents: Mapping[Path, bytes]) -> Iterator[None]:
    """Give the files these contents, and afterwards put back what was there."""
    with ExitStack() as stack:
        for path, content in contents.items():
            if path.exists():
                mode = path.stat().st_mode
                stack.callback(_replace, path, path.read_bytes(), mode)
            else:
                mode = 0o644
                stack.callback(path.unlink, missing_ok=True)
            _replace(path, content, mode)
        yield


def is_own_file(path: Path) -> bool:
    """Return whether a path is a regular file that is not reached through a symbolic link.

    A link, including a linked folder that `setup` made, may lead to the user's own files.
    """
    return path.is_file() and path.resolve() == path


def _is_source(directory: Path, name: str) -> bool:
    path = directory / name
    if path.suffix not in _SOURCES or _TESTS.search(name) or _TOOLING.search(name):
        return False
    return is_own_file(path)


def _replace(path: Path, content: bytes, mode: int) -> None:
    if path.parent.is_dir() and path.parent.resolve() == path.parent:
        path.unlink(missing_ok=True)  # it may be a hard link
        path.write_bytes(content)
        path.chmod(mode)
