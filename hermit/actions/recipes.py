"""How the usual kinds of project are prepared and tested."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Names in braces are filled in by `suggestions`. A command with an unknown one is left out."""

    name: str
    signs: tuple[str, ...]  # any of these files
    program: str  # must be on the PATH
    setup: str | None = None
    verify: str
    needs: str | None = None  # a name that must be known
    rivals: tuple[str, ...] = ()  # none of these files


_PYTHON_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "*.py")
_IN_NEW_VENV = ".venv/bin/python -m {python_tests}"
_PYTHON = (
    # It needs no network, and a worktree's sources come before those that it has installed.
    Recipe(
        name="Python, with the project's own environment",
        signs=_PYTHON_FILES,
        program="sh",
        needs="own_python",
        verify="{own_python} -m {python_tests}",
    ),
    Recipe(
        name="Python with uv",
        signs=("uv.lock",),
        program="uv",
        setup="uv sync --frozen{uv_flags}",
        verify=_IN_NEW_VENV,
    ),
    Recipe(
        name="Python with Poetry",
        signs=("poetry.lock",),
        program="poetry",
        # Poetry installs into a .venv that it finds, whatever its settings say.
        setup="python3 -m venv .venv && poetry install --no-interaction{poetry_flags}",
        verify=_IN_NEW_VENV,
    ),
    Recipe(
        name="Python with pip",
        signs=_PYTHON_FILES,
        program="python3",
        needs="pip_arguments",
        rivals=("poetry.lock", "uv.lock"),
        setup="python3 -m venv .venv && .venv/bin/python -m pip install -q {pip_arguments}",
        verify=_IN_NEW_VENV,
    ),
    Recipe(
        name="Python",
        signs=_PYTHON_FILES,
        program="python3",
        needs="python_tests",
        rivals=("poetry.lock", "uv.lock"),
        verify="python3 -m {python_tests}",
    ),
)


def _node(program: str, signs: tuple[str, ...], setup: str, rivals: tuple[str, ...] = ()) -> Recipe:
    return Recipe(
        name=f"Node with {program}",
        signs=signs,
        program=program,
        rivals=rivals,
        setup=f"{program} {setup}{{if_node_dependencies}}",
        # Without CI, some test runners wait for changes and never end.
        verify=f"CI=true {program} run {{node_tests}}",
    )


_NOT_NPM = ("pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb")
_NODE = (
    _node("pnpm", ("pnpm-lock.yaml",), "install --frozen-lockfile"),
    _node("yarn", (".yarnrc.yml",), "install --immutable"),
    _node("yarn", ("yarn.lock",), "install --frozen-lockfile"),
    _node("bun", ("bun.lock", "bun.lockb"), "install --frozen-lockfile"),
    _node("npm", ("package-lock.json", "npm-shrinkwrap.json"), "ci"),
    _node("npm", ("package.json",), "install --no-package-lock", rivals=_NOT_NPM),
)

# Of each language, the first recipe that fits is taken.
LANGUAGES = (
    _PYTHON,
    _NODE,
    (Recipe(name="Rust", signs=("Cargo.toml",), program="cargo", verify="cargo test"),),
    (Recipe(name="Go", signs=("go.mod",), program="go", verify="go test ./..."),),
)
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
# For a project whose languages give no `verify`. A target may need tools that a worker lacks.
LAST_RESORT = (Recipe(name="Make", signs=MAKEFILES, program="make", verify="make {make_tests}"),)

# Nothing that is named for production: a worker's tests have no business there.
WORTH_COPYING = (
    *(".env", ".env.local", ".env.development", ".env.development.local"),
    *(".env.test", ".env.test.local", ".dev.vars", ".npmrc", ".python-version"),
)
