"""Walks through a script as a shell would, down every branch, and checks each command."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from tree_sitter import Node

from hermit.supervisor.guard import wrappers
from hermit.supervisor.guard.command import ShellCommand
from hermit.supervisor.guard.denial import SIMPLIFY, Denial
from hermit.supervisor.guard.outputs import output_of
from hermit.supervisor.guard.policy import Policy
from hermit.supervisor.guard.shell import ANY_NAME, DOWNLOADED, UNKNOWN, Shell
from hermit.supervisor.guard.syntax import HERE_STRING, LONGEST_COMMAND, parse, text_of
from hermit.supervisor.guard.touches import Touch, Use
from hermit.supervisor.guard.words import Expander

_DEEPEST_SCRIPT = 10
_LONGEST_LOOP = 200


class Walk:
    """Checks one shell script against the guard's policy, without running it.

    A method that visits a part of the script raises `Denial`, or returns what that part would
    print.
    """

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._heredocs: dict[str, Node] = {}
        self._functions: dict[str, Node] = {}
        self._traps: list[str] = []
        self._depth = 0

    def check(self, text: str, shell: Shell) -> None:
        """Check a script, and then the traps that it has set."""
        self._script(text, shell)
        while self._traps:
            shell.check_time()
            self._script(self._traps.pop(), shell)

    def _script(self, text: str, shell: Shell, stdin: str = "") -> str:
        if self._depth >= _DEEPEST_SCRIPT:
            raise Denial("its scripts are nested too deeply", SIMPLIFY)
        script = parse(text, shell)
        self._heredocs |= script.expanded
        self._depth += 1
        printed = self._node(script.root, shell, stdin)
        self._depth -= 1
        return printed

    def _node(self, node: Node, shell: Shell, stdin: str, redirects: Sequence[Node] = ()) -> str:
        """Check one node of the syntax tree, and return what it would print.

        `stdin` is the node's input. `redirects` come from an enclosing list, to which the grammar
        attaches those of the list's last command.
        """
        shell.check_time()
        parts = [each for each in node.named_children if each.type != "comment"]
        match node.type:
            case "redirected_statement" if body := node.child_by_field_name("body"):
                own = [each for each in parts if each != body]
                return self._node(body, shell, stdin, [*own, *redirects])
            case "list" | "negated_command":
                return self._list(node, shell, stdin, redirects)
            case "pipeline":
                for part in parts[:-1]:
                    stdin = self._node(part, shell.subshell(), stdin)
                return self._node(parts[-1], shell.subshell(), stdin, redirects)
            case "command":
                return self._simple(parts, shell, stdin, redirects)
        for redirect in redirects:
            stdin = self._redirect(redirect, shell, stdin)
        return self._compound(node, parts, shell, stdin)

    def _list(self, node: Node, shell: Shell, stdin: str, redirects: Sequence[Node]) -> str:
        """Check a list such as `a && b && c`. A long one is a deep tree, so it is unrolled."""
        later: list[Node] = []
        is_either = any(each.type == "||" for each in node.children)
        while node.type in ("list", "negated_command"):
            node, *rest = (each for each in node.named_children if each.type != "comment")
            later += rest
        *first, last = node, *reversed(later)
        outputs = [self._all(first, shell, stdin), self._node(last, shell, stdin, redirects)]
        # As in `git rev-parse --show-toplevel || pwd`, of which only one prints.
        return outputs[0] if is_either and outputs[0] == outputs[1] else _joined(outputs)

    def _compound(self, node: Node, parts: list[Node], shell: Shell, stdin: str) -> str:
        match node.type:
            case "subshell" | "command_substitution" | "process_substitution":
                return self._all(parts, shell.subshell(), stdin)
            case "variable_assignment":
                self._assign(node, shell)
            case "function_definition":
                self._functions[text_of(parts[0])] = parts[1]
            case "for_statement":
                return self._for(node, shell, stdin)
            case "while_statement":
                lines = stdin.splitlines() or [UNKNOWN]
                return _joined([self._all(parts, shell, line) for line in lines])
            case "file_redirect":
                return self._redirect(node, shell, stdin)
            case _:
                return self._all(parts, shell, stdin)
        return ""

    def _all(self, nodes: Sequence[Node], shell: Shell, stdin: str) -> str:
        return _joined([self._node(each, shell, stdin) for each in nodes])

    def _expander(self, shell: Shell) -> Expander:
        return Expander(shell, partial(self._node, shell=shell, stdin=""))

    def _words(self, nodes: Sequence[Node], shell: Shell) -> list[str]:
        return [word for node in nodes for word in self._expander(shell).words(node)]

    def _assign(self, node: Node, shell: Shell) -> None:
        name, value = text_of(node.children[0]), node.child_by_field_name("value")
        adds = node.children[1].type == "+="
        if value and value.type == "array":
            earlier = shell.lists.get(name, []) if adds else []
            shell.lists[name] = [*earlier, *self._words(value.named_children, shell)]
        else:
            text = self._expander(shell).text(value) if value else ""
            text = (shell.variables.get(name, "") if adds else "") + text
            shell.variables[name] = text if len(text) <= LONGEST_COMMAND else UNKNOWN

    def _for(self, node: Node, shell: Shell, stdin: str) -> str:
        variable, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        assert variable and body
        listed, printed = node.children_by_field_name("value"), []
        values = self._words(listed, shell) if listed else shell.lists.get("@")
        for value in _values_to_check(values or [UNKNOWN]):
            shell.variables[text_of(variable)] = value
            printed.append(self._node(body, shell, stdin))
        return _joined(printed)

    def _redirect(self, node: Node, shell: Shell, stdin: str) -> str:
        """Check a redirect's file, and return the standard input that the command then has."""
        if text_of(node).startswith(HERE_STRING):
            return self._expander(shell).text(node.named_children[1])
        operator = next(each.type for each in node.children if not each.is_named)
        for path in self._words(node.children_by_field_name("destination")[:1], shell):
            if path in self._heredocs:
                shell.streams[path] = self._expander(shell).text(self._heredocs[path])
            if operator.endswith("&") and (path.isdigit() or path == "-"):
                continue
            use = Use.WRITE if ">" in operator else Use.READ
            self._policy.check_touch(Touch(use, shell.locate(path)))
            if use is Use.READ:
                stdin = shell.streams.get(path, UNKNOWN)
        return stdin

    def _simple(self, parts: list[Node], shell: Shell, stdin: str, more: Sequence[Node]) -> str:
        """Check a simple command, with its redirects and the assignments in front of it."""
        typed, assignments = [], []
        for part in (*parts, *more):
            if part.type == "file_redirect":
                stdin = self._redirect(part, shell, stdin)
                # The grammar takes the words after a redirect for more of its files.
                typed += part.children_by_field_name("destination")[1:]
            elif part.type == "variable_assignment":
                assignments.append(part)
            elif part.type == "subshell":  # as in `time (make)`
                self._node(part, shell, stdin)
            else:
                typed.append(part)
        words = self._words(typed, shell)
        # What is set in front of a command holds for that command alone.
        names = (text_of(each.children[0]) for each in assignments)
        earlier = {name: shell.variables.get(name, UNKNOWN) for name in names}
        for assignment in assignments:
            self._assign(assignment, shell)
        printed = self._run(ShellCommand(words=words, shell=shell, input=stdin)) if words else ""
        shell.variables |= earlier
        return printed

    def _run(self, command: ShellCommand) -> str:
        """Check a command and any function, script or command that it runs. Return its output."""
        command.shell.check_time()
        if body := self._functions.pop(command.words[0], None):
            # While it is out of the table, a function that calls itself comes to an end.
            shell = replace(command.shell, lists={**command.shell.lists, "@": [*command.arguments]})
            printed = self._node(body, shell, command.input)
            self._functions[command.words[0]] = body
            command.shell.directory = shell.directory
            return printed
        inner, script = wrappers.wrapped(command), wrappers.script_of(command)
        self._policy.check_command(command, is_wrapper=bool(inner or script))
        if script:
            is_inline = command.program in ("eval", "source", ".")
            shell = command.shell if is_inline else command.shell.subshell()
            shell.lists["@"] = script[1]
            return self._script(
                script[0], shell, "" if script[0] == command.input else command.input
            )
        if inner:
            return _joined([self._run(each) for each in inner])
        self._change_shell(command)
        printed = output_of(command)
        return UNKNOWN if printed == DOWNLOADED and self._policy.allows(command) else printed

    def _change_shell(self, command: ShellCommand) -> None:
        """Apply a builtin such as `cd` or `read` to the modelled shell."""
        shell, operands = command.shell, command.split().operands
        match command.program, operands:
            case "cd", ["-"]:
                shell.enter(shell.value_of("OLDPWD") or UNKNOWN)
            case "cd", _:
                shell.enter(operands[0] if operands else shell.value_of("HOME") or UNKNOWN)
            case "pushd", [folder]:
                shell.pushed += (shell.directory,)
                shell.enter(folder)
            case "popd", _:
                with suppress(IndexError):
                    shell.directory, shell.pushed = shell.pushed[-1], shell.pushed[:-1]
            case "read", _:
                for name in command.split("-d -n -p -t -u").operands:
                    shell.variables[name] = command.input.partition("\n")[0] or UNKNOWN
            case "set", _ if command.arguments[:1] == ["--"]:
                shell.lists["@"] = list(command.arguments[1:])
            case "mapfile" | "readarray", [*_, name]:
                shell.lists[name] = command.input.splitlines() or [UNKNOWN]
            case "trap", [script, _, *_]:
                self._traps.append(script)


def _values_to_check(values: list[str]) -> list[str]:
    """Return the values to check a loop with. In a long loop, later files count once per folder."""
    folders = (os.path.dirname(each) for each in values[_LONGEST_LOOP:])
    return [*values[:_LONGEST_LOOP], *{os.path.join(each, ANY_NAME): None for each in folders}]


def _joined(outputs: list[str]) -> str:
    return "\n".join(filter(None, outputs))
