"""How the usual kinds of project are prepared and tested.

Every `setup` installs into the worktree, from the worktree's own files. It fails if a dependency
does not exist or a lock file is out of date, and it can be run again.
"""

import re

from hermit.model.fields.records import record


@record
class Recipe:
    """Names in braces are filled in by `suggestions`. A command with an unknown one is left out."""

    name: str
    signs: tuple[str, ...]  # any of these files
    program: str  # must be on the PATH
    setup: str | None = None
    verify: str
    needs: str | None = None  # a name that must be known
    rivals: tuple[str, ...] = ()  # none of these files


# The requirements files that tests need. Those for docs or production might conflict with them.
REQUIREMENTS = re.compile(
    r"((dev|tests?)[-_/])?requirements([-_./](dev|tests?|testing|base))?\.txt", re.IGNORECASE
)


def _python(tool: str, signs: tuple[str, ...], program: str, install: str) -> Recipe:
    return Recipe(
        name=f"Python with {tool}",
        signs=signs,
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


def _node(program: str, signs: tuple[str, ...], setup: str, rivals: tuple[str, ...] = ()) -> Recipe:
    return Recipe(
        name=f"Node with {program}",
        signs=signs,
        program=program,
        rivals=rivals,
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
    _node("npm", ("package.json",), "install --no-package-lock", rivals=_NOT_NPM),
)
_RUST = Recipe(
    name="Rust",
    signs=("Cargo.toml",),
    program="cargo",
    setup="cargo fetch{cargo_strictness}",
    verify="cargo test",
)
_GO = Recipe(
    name="Go", signs=("go.mod",), program="go", setup="go mod download", verify="go test ./..."
)

# Of each language, the first recipe that fits is taken.
LANGUAGES = (_PYTHON, _NODE, (_RUST,), (_GO,))
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
# For a project whose languages give no `verify`. A target may need tools that a worker lacks.
LAST_RESORT = (Recipe(name="Make", signs=MAKEFILES, program="make", verify="make {make_tests}"),)

# Nothing that is named for production: a worker's tests have no business there.
WORTH_COPYING = (
    *(".env", ".env.local", ".env.development", ".env.development.local"),
    *(".env.test", ".env.test.local", ".dev.vars", ".npmrc", ".python-version"),
)
