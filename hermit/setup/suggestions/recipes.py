"""Lists the `setup` and `verify` commands for the usual kinds of project.

Every `setup` installs into the worktree, from the worktree's own files. It fails if a dependency
does not exist or a lock file is out of date, and it can be run again.
"""

import re

from hermit.model.fields.records import record


@record
class Recipe:
    """The `setup` and `verify` commands for one kind of project, and how to recognise it.

    The commands can have placeholders in braces, which `suggestions.py` fills in. A command with an
    unknown placeholder is left out.
    """

    name: str
    marker_files: tuple[str, ...]  # the project must have one of these files
    program: str  # must be on the PATH
    setup: str | None = None
    verify: str
    needs: str | None = None  # a placeholder that must be known
    excluded_by: tuple[str, ...] = ()  # the project must have none of these files


# The requirements files that tests need. Those for docs or production might conflict with them.
REQUIREMENTS = re.compile(
    r"((dev|tests?)[-_/])?requirements([-_./](dev|tests?|testing|base))?\.txt", re.IGNORECASE
)


def _python(tool: str, marker_files: tuple[str, ...], program: str, install: str) -> Recipe:
    return Recipe(
        name=f"Python with {tool}",
        marker_files=marker_files,
        program=program,
        needs=install,
        setup=f"{{{install}}}",
        verify=".venv/bin/python -m {python_tests}",
    )


_PYTHON = (
    _python("uv", ("uv.lock",), "uv", "uv_install"),
    _python("Poetry", ("poetry.lock",), "poetry", "poetry_install"),
    _python("pip", ("*",), "python3", "pip_install"),
)


def _node(
    program: str, marker_files: tuple[str, ...], setup: str, excluded_by: tuple[str, ...] = ()
) -> Recipe:
    return Recipe(
        name=f"Node with {program}",
        marker_files=marker_files,
        program=program,
        excluded_by=excluded_by,
        setup=f"{program} {setup}",
        # Without CI, some test runners wait for changes and never end.
        verify=f"CI=true {program} run {{node_tests}}",
    )


_NOT_NPM = ("pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb")
_NODE = (
    _node("pnpm", ("pnpm-lock.yaml",), "install --frozen-lockfile"),
    _node("yarn", ("yarn.lock",), "install {yarn_strictness}"),
    _node("bun", ("bun.lock", "bun.lockb"), "install --frozen-lockfile"),
    _node("npm", ("package-lock.json", "npm-shrinkwrap.json"), "ci"),
    _node("npm", ("package.json",), "install --no-package-lock", excluded_by=_NOT_NPM),
)
_RUST = Recipe(
    name="Rust",
    marker_files=("Cargo.toml",),
    program="cargo",
    setup="cargo fetch{cargo_strictness}",
    verify="cargo test",
)
_GO = Recipe(
    name="Go",
    marker_files=("go.mod",),
    program="go",
    setup="go mod download",
    verify="go test ./...",
)

# Of each language, the first recipe that fits is taken.
LANGUAGES = (_PYTHON, _NODE, (_RUST,), (_GO,))
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
# For a project whose languages give no `verify`. A target may need tools that a worker lacks.
LAST_RESORT = (
    Recipe(name="Make", marker_files=MAKEFILES, program="make", verify="make {make_tests}"),
)

# Ignored files to copy to worktrees. None is for production, which a worker's tests must not touch.
WORTH_COPYING = (
    *(".env", ".env.local", ".env.development", ".env.development.local"),
    *(".env.test", ".env.test.local", ".dev.vars", ".npmrc", ".python-version"),
)
