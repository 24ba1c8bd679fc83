"""Which values of variables and of settings files are secret, and which are plain."""

import base64
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from urllib.parse import unquote

from hermit.model.redaction import assignment, name_and_value, password_in_url

# For git. `is_env_file` is the same rule.
ENV_FILES_TO_IGNORE = (
    *("*.env", "*.env[!a-z]*", ".envrc", ".dev.vars*"),
    *("!*.env.example", "!*.env.sample", "!*.env.template", "!*.env.md"),
)
_ENV_FILE = (
    r"(?s)(?!.*\.env\.(?:example|sample|template|md)$)"
    r"(?:.*\.env(?:[^a-z].*)?|\.envrc|\.dev\.vars.*)"
)
_MAY_BE_SECRET = r"(?i)KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH(?!OR)|_PASS\b"
_SECRET_WORD = (
    r"\w*(?:secrets?|token|passw(?:or)?d|passphrase|apikey|secretkey)|key|(?:db)?pass|pwd?|pin"
    r"|salt|pepper|auth|credentials?"
)
# After one of those words, these say that the variable is a setting, as in TOKEN_TTL.
_SETTING_WORD = (
    r"url|uri|host|port|domain|endpoint|path|file|dir|sock|name|user|username|email|id|type|mode"
    r"|method|provider|backend|driver|header|prefix|algorithm|length|size|rounds|ttl|timeout|in"
    r"|expiry|expiration|lifetime|seconds|minutes|hours|days|limit|enabled|required|issuer"
    r"|audience|scopes?|realm|region|version|policy|strategy|format|field|model"
)
_NO_SECRET = (
    r"(?i)true|false|yes|no|on|off|null|none|[01]?|\$\{?\w+\}?|<.*>|[x*.]+|todo"
    r"|(?:change|replace)[-_ ]?(?:me|this|it)|your[-_ ][a-z_ -]+|https?://[\w.-]+(?::\d+)?/?"
)
_USUAL_DEFAULTS = {
    *("password", "secret", "postgres", "mariadb", "mongodb", "rabbitmq", "example", "default"),
    *("development", "testing", "docker", "localhost", "hermit"),
}
_LOGIN = r"://([^\s:/@]*)(?::([^\s/]*))?@"
_SETTING = r"""(?mx)
    (?:^|(?<=[\s{,:\#]))["']?([A-Za-z_][\w.-]{0,100})["']?[ \t]*(?:=|:(?![/\w]))[ \t]*
    (?:"((?:[^"\\]|\\[\s\S])*)" | '([^']*)' | ([^\s{\[].*?)[ \t]*(?:[ \t]\#.*)?\r?$)"""
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "'": "'", "\\": "\\"}


def is_env_file(name: str) -> bool:
    """Return whether a file's name is that of an env file, or of a copy of one."""
    return (".env" in name or ".dev." in name) and re.fullmatch(_ENV_FILE, name) is not None


def secret_values(variables: Mapping[str, str]) -> list[str]:
    """Return the values of the variables whose names suggest that they are secret."""
    return [value for name, value in variables.items() if re.search(_MAY_BE_SECRET, name)]


def settings_in(text: str) -> Iterator[tuple[str, str]]:
    """Yield the names and values in an env, INI, JSON or YAML file.

    A line that is commented out counts, since it often holds a key that still works.
    """
    for match in re.finditer(_SETTING, text):
        name, in_double, in_single, bare = match.groups()
        if in_double:
            yield name, re.sub(r"\\(.)", lambda each: _ESCAPES.get(each[1], each[0]), in_double)
        elif value := in_single or bare:
            yield name, value


def named_secrets(settings: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Yield each value whose name says that it is secret, and the login of each address."""
    for name, value in settings:
        if is_secret_name(name) and not re.fullmatch(_NO_SECRET, value):
            yield from _with_value_alone(assignment(name, value))
            if name == "_auth":  # npm's login, in base64
                with suppress(ValueError):
                    password = base64.b64decode(value).decode().partition(":")[2]
                    yield from _with_value_alone(assignment(name, password))
        yield from _logins_in(value)


def _with_value_alone(secret: str) -> list[str]:
    """Return an assignment and its value, unless that is a word that any text may have."""
    value = name_and_value(secret)[1]
    return [secret] if value.lower() in _USUAL_DEFAULTS else [secret, value]


def is_secret_name(name: str) -> bool:
    """Return whether a name such as DB_PASSWORD or apiKey is that of a secret."""
    if name in ("PWD", "key") or not re.search(
        r"(?i)secret|token|key|p[aeiw]|salt|auth|cred", name
    ):
        return False
    words = [each.lower() for each in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    if not words or re.fullmatch(_SETTING_WORD, words[-1]):
        return False
    if {"public", "publishable"} & set(words[-2:]):
        return False
    if {"primary", "sort", "partition"} & set(words[-2:]):  # a table's key is no secret
        words = [word for word in words if word != "key"]
    return any(re.fullmatch(_SECRET_WORD, word) for word in words)


def _logins_in(value: str) -> Iterator[str]:
    # A connection string or a list of options, as in `Server=db;Password=…`.
    for name, each in re.findall(r"(?i)(?<![a-z])(password|pwd)=([^&;\s#]+)", value):
        if "://" not in value and not re.fullmatch(_NO_SECRET, each):
            yield from _with_value_alone(assignment(name, each))
    if "://" not in value:
        return
    for user, password in re.findall(_LOGIN, value):
        if password and not re.fullmatch(_NO_SECRET, password):
            for spelling in {password, unquote(password)}:
                yield from _with_value_alone(password_in_url(spelling))
        yield from random_tokens(user)
    in_query = re.findall(r"[?&;](\w+)=([^&;\s#]+)", value)
    yield from (assignment(name, each) for name, each in in_query if is_secret_name(name))


def random_tokens(text: str) -> Iterator[str]:
    """Yield the parts of a text that look generated, such as the end of a webhook's address."""
    for token in re.findall(r"[A-Za-z0-9+_-]{20,}", text):
        longest = max(re.split("[_-]", token), key=len)
        changes = len(re.findall(r"[a-z](?=[A-Z\d])|\d(?=[A-Za-z])|[A-Z](?=\d)", longest))
        if len(longest) >= 16 and changes >= 4 and re.search(r"\d", token):
            yield token


def is_plain(name: str, value: str) -> bool:
    """Return whether a variable is a mere setting, such as MODE=production or PORT=8000."""
    is_setting = re.search(rf"(?i)(?:^|_)(?:{_SETTING_WORD})$", name) is not None
    is_word = re.fullmatch(r"[A-Z]?[a-z]+|[A-Z]+|\d{1,8}", value) is not None
    return name.endswith("MODEL") or (len(value) < 16 and (is_setting or is_word))
