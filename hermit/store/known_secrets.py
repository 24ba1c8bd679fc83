"""All the secrets that a home knows: those of its secrets file, its project and its environment."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from hermit.model.board import Board
from hermit.model.redaction import Redactor, name_and_value
from hermit.model.secret_values import is_plain, named_secrets, settings_in
from hermit.project import copied_secrets
from hermit.store.layout import PACKS, SECRETS, SHIPPED, SKILLS

_CODE = (f"{SKILLS}/", f"{PACKS}/", f"{SHIPPED}/", "schemas/")


class KnownSecrets:
    """The secrets of one home, read when they are first needed.

    Telling a project's secrets from its placeholders takes a search of its files by git. So a text
    is first compared with both, and that search is made only if something matches.
    """

    def __init__(self, board: Board) -> None:
        self._board = board

    @cached_property
    def values(self) -> list[str]:
        """The secrets, as a `Redactor` takes them."""
        return [*self._own, *self._without_placeholders(self._of_project, self._board.config.base)]

    @cached_property
    def redactor(self) -> Redactor:
        """The redactor for text that people and agents write."""
        return Redactor(self.values)

    @cached_property
    def for_code(self) -> Redactor:
        """The redactor for code, which has made-up keys and common words."""
        return Redactor(self.values, for_code=True)

    def including(
        self, patterns: Iterable[str], files: Iterable[str], base: str | None
    ) -> list[str]:
        """Return the secrets, with those that more patterns of `copy` and files add."""
        found = self._in_files([*self._files(patterns, deep=True), *files])
        return [*self._own, *self._without_placeholders(found, base)]

    def may_be_in(self, content: bytes) -> bool:
        """Return False, quickly, for content that holds no secret."""
        return self._suspects.finds_in(content)

    def clean(self, text: str) -> str:
        """Return the text with a mark in the place of each secret."""
        is_suspect = self.may_be_in(text.encode(errors="surrogatepass"))
        return self.redactor.clean(text) if is_suspect else text

    def redactor_for(self, path: str) -> Redactor:
        """Return the redactor that a file in the home is judged by."""
        return self.for_code if path.startswith(_CODE) else self.redactor

    @cached_property
    def _suspects(self) -> Redactor:
        return Redactor([*self._own, *self._of_project])

    @cached_property
    def _own(self) -> list[str]:
        """The secrets of the secrets file and of the environment.

        The file is not read by `dotenv`, whose import would slow every command.
        """
        try:
            text = Path(self._board.root, SECRETS).read_text("utf-8-sig", errors="replace")
        except OSError:
            text = ""  # that is reported as a problem, and no worker starts
        in_force = settings_in(re.sub(r"(?m)^\s*#.*", "", text))
        values = (value for name, value in in_force if not is_plain(name, value))
        named = named_secrets([*settings_in(text), *os.environ.items()])
        return list(filter(_is_no_path, [*values, *named]))

    @cached_property
    def _of_project(self) -> list[str]:
        return self._in_files(self._files((), deep=False))

    def _files(self, more: Iterable[str], *, deep: bool) -> Iterator[str]:
        board = self._board
        workshops = (board.config, *board.profiles.values())
        patterns = {".env", *more, *(each for shop in workshops for each in shop.copy or ())}
        if board.project and os.path.isdir(board.project):
            yield from copied_secrets.files_named(board.project, patterns, deep=deep)

    @staticmethod
    def _in_files(files: Iterable[str]) -> list[str]:
        found = {each for file in set(files) for each in copied_secrets.secrets_in_file(file)}
        return sorted(filter(_is_no_path, found))

    def _without_placeholders(self, secrets: list[str], base: str | None) -> list[str]:
        project = self._board.project
        if not (secrets and project and os.path.isdir(project)):
            return secrets
        return copied_secrets.without_placeholders(project, secrets, base)


def _is_no_path(secret: str) -> bool:
    """The path of a file that exists, as in GOOGLE_APPLICATION_CREDENTIALS, is no secret."""
    value = name_and_value(secret)[1]
    return not (os.path.isabs(value) and os.path.exists(value))
