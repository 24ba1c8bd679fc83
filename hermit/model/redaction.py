"""Keeping secrets out of whatever is committed."""

import re
from collections.abc import Iterable, Mapping
from mmap import mmap

MARK = "[redacted]"
# A shorter value would match ordinary words and numbers.
_SHORTEST = 6
_SHORTEST_IN_CODE = 16
_NOTHING = "(?!)"
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH(?!OR)|_PASS\b", re.IGNORECASE)
_KNOWN_SHAPES = [
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)",
    r"\bsk-(?:ant|proj)-[\w-]{16,}",
    r"\bsk-[A-Za-z0-9]{32,}",
    r"\b(?:gh[pousr]|github_pat)_\w{20,}",
    r"\bglpat-[\w-]{20,}",
    r"\bxox[abprs]-[\w-]{10,}",
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"\bAIza[\w-]{35}",
    r"\b[sr]k_live_\w{16,}",
]


def secret_values(variables: Mapping[str, str]) -> list[str]:
    """The values of the variables whose names say that they are secret."""
    return [value for name, value in variables.items() if _SECRET_NAME.search(name)]


class Redactor:
    """Finds the given values, and text in the shape of well-known keys."""

    def __init__(self, secrets: Iterable[str], *, for_code: bool = False) -> None:
        """Code has made-up keys in its tests, and short words that are also someone's password."""
        shapes, shortest = ([], _SHORTEST_IN_CODE) if for_code else (_KNOWN_SHAPES, _SHORTEST)
        lines = {line.strip() for secret in secrets for line in secret.splitlines()}
        values = sorted((each for each in lines if len(each) >= shortest), key=len, reverse=True)
        self._pattern = "|".join([*shapes, *map(re.escape, values)]) or _NOTHING
        self.knows_any = bool(shapes or values)

    def clean(self, text: str) -> str:
        return re.sub(self._pattern, MARK, text)

    def finds_in(self, content: bytes | mmap) -> bool:
        return re.search(self._pattern.encode(errors="surrogateescape"), content) is not None

    def found_in(self, content: bytes) -> set[bytes]:
        """Return the secrets that `content` holds."""
        return set(re.findall(self._pattern.encode(errors="surrogateescape"), content))
