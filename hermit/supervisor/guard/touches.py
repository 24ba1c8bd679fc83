"""Predicts which paths a command would read, change or delete."""

import os
import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from hermit.supervisor.guard.command import Arguments, ShellCommand


class Use(Enum):
    """What a command does to a path. The `_ALL` kinds include everything under the path."""

    READ = auto()
    READ_ALL = auto()  # with everything under it
    WRITE = auto()
    REMOVE = auto()  # one name, or a folder that is moved; a link itself, and not its target
    CHANGE_ALL = auto()
    DELETE_ALL = auto()

    @property
    def changes(self) -> bool:
        return self not in (Use.READ, Use.READ_ALL)


class Touch(NamedTuple):
    """One path that a command would use, and how it would use it."""

    use: Use
    path: str


Touches = Iterator[tuple[Use, str]]

# These programs print nothing of a file's content, or use a key without printing it.
_NON_READERS = """echo printf ls stat test [ du df tree dirname basename realpath readlink find cd
    pushd which type ssh ssh-add ssh-keygen ssh-copy-id export read trap"""
# Each with its options whose value is not one of its files.
_WRITERS = {
    "tee": "",
    "touch": "-d -r -t",
    "mkdir": "-m",
    "truncate": "-s -r",
    "shred": "-n -s",
    "patch": "-i -p -d",
    **dict.fromkeys(("gzip", "gunzip", "bzip2", "xz", "dos2unix", "vi", "vim", "nano", "ed"), ""),
}
SEARCH_OPTIONS = """-e -f -A -B -C -m -g -t --regexp --file --include --exclude --exclude-dir
    --glob --type"""
# The option that names where a program writes.
_OUTPUTS = {
    "curl": "-o --output --output-dir",
    "wget": "-O -P --output-document --directory-prefix",
    "sort": "-o --output",
    "unzip": "-d",
}
_PATCHED = re.compile(r"(?m)^\s*\*\*\* (?:(Add|Update|Delete) File|Move to): (.+?)\s*$")


def touches_of(command: ShellCommand) -> list[Touch]:
    """Return the paths that a command would read, change or delete, going by its arguments."""
    return [Touch(use, command.shell.locate(path)) for use, path in _touches(command) if path]


def patched_by(patch: str) -> Touches:
    """Yield the paths that a patch for Codex's `apply_patch` would write or remove."""
    for verb, path in _PATCHED.findall(patch):
        yield Use.REMOVE if verb == "Delete" else Use.WRITE, path


def _touches(command: ShellCommand) -> Touches:
    name, given = command.program, command.split()
    match name:
        case "rm" | "rmdir" | "unlink" | "rimraf" | "trash":
            is_deep = name in ("rimraf", "trash") or given.has("-r -R --recursive")
            yield from _each(Use.DELETE_ALL if is_deep else Use.REMOVE, given.operands)
        case "cp" | "mv" | "ln" | "install" | "rsync" | "scp":
            yield from _copied(command)
        case "chmod" | "chown" | "chgrp":
            use = Use.CHANGE_ALL if given.has("-R --recursive") else Use.WRITE
            yield from _each(use, given.operands[len(given.operands) > 1 :])
        case "grep" | "egrep" | "fgrep" | "rg" | "ag":
            yield from _searched(name, command.split(SEARCH_OPTIONS))
        case "sed" | "perl" | "awk" | "gawk" | "jq" | "yq":
            yield from _edited(command)
        case "tar" | "zip":
            yield from _archived(command)
        case "dd":
            for word in command.arguments:
                yield Use.WRITE if word.startswith("of=") else Use.READ, word.partition("=")[2]
        case "apply_patch":
            yield from patched_by("\n".join([*command.arguments, command.input]))
        case _ if name in _WRITERS and not (name.endswith("zip") and given.has("-c")):
            yield from _each(Use.WRITE, command.split(_WRITERS[name]).operands)
        case _ if name not in _NON_READERS.split():
            options = _OUTPUTS.get(name, "")
            yield from _each(Use.WRITE, command.split(options).values(options))
            yield from _named_in(command)


def _named_in(command: ShellCommand) -> Touches:
    """Yield every argument as a path that is read, since an unknown program may read any."""
    for word in command.arguments:
        yield Use.READ, word
        if after_sign := re.match(r"(?:[\w-]+=@?|@)(.+)", word):
            yield Use.READ, after_sign[1]


def _each(use: Use, paths: list[str]) -> Touches:
    return ((use, path) for path in paths)


def _copied(command: ShellCommand) -> Touches:
    """Yield the paths that `cp`, `mv`, `ln`, `install`, `rsync` or `scp` would use."""
    name = command.program
    valued = {"rsync": "-e --exclude --include", "scp": "-i -o -P -F", "install": "-t -m -o -g"}
    given = command.split(valued.get(name, "-t -S --target-directory"))
    folders = [] if name in ("rsync", "scp") else given.values("-t --target-directory")
    sources = list(given.operands)
    if name == "install" and given.has("-d"):
        yield from _each(Use.WRITE, sources)
        return
    target = folders[0] if folders else sources.pop() if len(sources) > 1 else "."
    is_folder = os.path.isdir(command.shell.locate(target)) and not given.has("-T -n")
    for source in sources:
        yield {"mv": Use.REMOVE, "ln": Use.READ}.get(name, Use.READ_ALL), source
        only_contents = name == "rsync" and source.endswith("/")
        inside = "" if only_contents else os.path.basename(source.rstrip("/"))
        place = os.path.join(target, inside) if is_folder or folders else target
        yield Use.REMOVE if name == "ln" else Use.WRITE, place
        if name == "rsync" and any(option.startswith("--del") for option, _ in given.options):
            yield Use.DELETE_ALL, place


def _searched(name: str, given: Arguments) -> Touches:
    """Yield the paths that a search program such as `grep` would read."""
    files = given.operands[not given.has("-e -f --regexp --file") :]
    is_deep = name.endswith("grep") and given.has("-r -R --recursive")
    # ripgrep passes over what is hidden or ignored, and so over secrets and credentials.
    shows_all = is_deep and not given.has("--include --exclude -l -L -c")
    yield from _each(Use.READ_ALL if shows_all else Use.READ, files or (["."] if is_deep else []))
    yield from _each(Use.READ, given.values("-f --file"))


def _edited(command: ShellCommand) -> Touches:
    """Yield the files that a program such as `sed` would read, or edit in place."""
    name = command.program
    given = command.split("-e -f -F -v -M -I --expression --file")
    has_script = name != "perl" and not given.has("-e -f --expression --file")
    in_place = given.has("-i --in-place --inplace")
    operands = [each for each in given.operands if each not in ("", "inplace")]
    # A lone operand is a file as well as a script, as in `yq FILE`.
    files = operands[has_script and len(operands) > 1 :]
    yield from _each(Use.WRITE if in_place else Use.READ, files)


def _archived(command: ShellCommand) -> Touches:
    """Yield the paths that `tar` or `zip` would read and write."""
    if command.program == "zip":
        operands = command.split("-x").operands
        yield from _each(Use.WRITE, operands[:1])
        yield from _each(Use.READ_ALL, operands[1:])
        return
    first, *rest = command.arguments or [""]
    dashed = ShellCommand(
        words=["tar", first if first.startswith("-") else f"-{first}", *rest],
        shell=command.shell,
        input="",
    )
    given = dashed.split("-f -C --file --directory --exclude")
    folder = next(iter(given.values("-C --directory")), ".")
    packs = given.has("-c -r -u --create")
    yield from _each(Use.WRITE if packs else Use.READ, given.values("-f --file"))
    if packs:
        yield from _each(Use.READ_ALL, [os.path.join(folder, each) for each in given.operands])
    elif given.has("-x --extract"):
        yield Use.WRITE, folder
