"""Decides which values of variables and of settings files are secret."""

import base64
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import unquote

from hermit.model.secrets.redaction import ANYWHERE, IN_A_LOGIN, Secret

# For git. `is_env_file` is the same rule.
ENV_FILES_TO_IGNORE = (
    *("*.env", "*.env[!a-z]*", ".envrc", ".dev.vars*"),
    *("!*.env.example", "!*.env.sample", "!*.env.template", "!*.env.md"),
)
_ENV_FILE = (
    r"(?s)(?!.*\.env\.(?:example|sample|template|md)$)"
    r"(?:.*\.env(?:[^a-z].*)?|\.envrc|\.dev\.vars.*)"
)

# A text that has none of these, in lower case, has no secret name.
NAME_HINTS = r"secret|token|key|pass|pw|psk|pin|salt|pepper|auth|cred|mnemonic"
# The patterns for names are matched with a name's words, in lower case and joined by `_`.
# A name that ends in one of these is a secret's, whatever its value looks like.
_PASSWORD_WORD = r"[a-z]*(?:passw(?:or)?ds?|passphrase)|(?:db)?pass|pwd?|psk|pin"
_SECRET_WORD = (
    rf"{_PASSWORD_WORD}|[a-z]*(?:secrets?|token)|salt|pepper|mnemonic"
    r"|(?:api|secret|access|auth|private|master|signing|sign|encryption|encrypt|crypto?|app|jwt"
    r"|hmac|aes|shared|license|webhook)_?(?:key|token)s?"
)
# These also stand in the names of settings, such as CACHE_KEY and OUTPUT_TOKENS.
_VAGUE_WORD = r"[a-z]*(?:keys?|tokens)|auth|authorization|credentials?|creds"
# These tell one secret from another, as in DB_PASSWORD_PROD.
_VARIANT = (
    r"prod|production|dev|test|staging|local|live|old|new|primary|replica|admin|root|base|basic"
    r"|json|string|value"
)
# A name that ends in one of these is a setting's, whatever its value looks like.
_SETTING_WORD = (
    r"url|uri|host|port|domain|endpoint|path|file|dir|sock|name|user|username|email|id|type|mode"
    r"|method|provider|backend|driver|header|prefix|algorithm|length|size|rounds|ttl|timeout|in"
    r"|expiry|expiration|expires|lifetime|seconds|minutes|hours|days|limit|enabled|required|issuer"
    r"|audience|scopes?|realm|region|version|policy|strategy|format|field|model|origins?|service"
    r"|hashers?|encoding|class|table|cookie|regex|pattern|route|redirect|suffix|alg|cipher|arn"
)
# Such a name is mostly a setting's although it has a secret word, so its value decides.
_DOUBTFUL_NAME = (
    r"(?:pass|pin|salt)_.*|.*_(?:complexity|strength|entropy|rotation|broker|manager|store|storage"
    r"|source|location|engine|helper|command|scheme|kind|level|auth|validation|validators?|rules?"
    r"|check|reset|cache|label|param|claim|attribute|column|env|namespace|project|symbol|style)"
)
_LIMIT_NAME = r"(?:.*_)?(?:max|min)_.*"
_NO_SECRET_NAME = (
    rf"(?:.*_)?(?:{_SETTING_WORD})|key"
    r"|(?:.*_)?(?:primary|foreign|sort|partition|cache|routing|storage|site)_keys?"
)
# Such a value is given to browsers, or names a thing, though it may look generated.
_PUBLIC_NAME = (
    r"(?!.*(?:secret|pass|private))(?:.*_)?(?:public|publishable|anon)(?:_.*)?"
    r"|(?:.*_)?(?:site_key|(?:client|app|project|tenant|account|price|product|plan)_id|sha)"
)

_PLACEHOLDER = (
    r"(?i)true|false|yes|no|on|off|null|none|nil|undefined|[01]?|todo|\$\{.*\}|\{\{.*\}\}|<.*>"
    r"|[x*.]+|[][{}(),|>\s-]+|(?:change|replace)[-_ ]?(?:me|this|it)|your[-_ ][a-z_ -]+"
    r"|https?://[\w.-]+(?::\d+)?[a-z/_.-]*"
)
_PATH = r"(?:~|\.\.?|\$\{?[A-Z_]+\}?|/[A-Z]?[a-z._-]{3,})/[\w./@+ -]*|/[a-z_-]*|[A-Z]:\\[\w.\\ -]+"
_FILE_NAME = r"[\w./-]+\.(?:pem|key|crt|pub|p8|p12|pfx|jks|json|ya?ml|toml|txt|enc|gpg)"
_AMOUNT = r"\d{1,6}(?:\.\d+|000)? ?(?:ms|[smhdwy]|(?:sec|min|hour|day|week)[a-z]*)?"
# A word or an identifier, a small number, or a duration. Words with hyphens may be a passphrase.
_LIKE_A_SETTING = (
    r"(?:[A-Z]?[a-z]{1,15}(?:[A-Z][a-z]{2,15})?(?:[_./:,]|$))+|[A-Z]{1,15}(?:_[A-Z]+)*"
    rf"|{_AMOUNT}"
)
USUAL_DEFAULTS = {
    *("password", "secret", "postgres", "mariadb", "mongodb", "rabbitmq", "example", "default"),
    *("development", "testing", "docker", "localhost", "hermit", "123456", "12345678"),
}
# A port with an `@` later in its address, which could be taken for the start of a password.
_PORT = (
    r"((?:http|ws)s?://(?:localhost|[\w-]+\.[\w.-]+)):\d{2,5}(?=/)"
    r"|:\d{2,5}(?=/(?:[^\s@]{0,200}/)?@|/[^\s@]{0,200}[?;,])"
)
# What follows `user:` in an address.
_AFTER_A_USER = r"(?:://[^\s:/]*|(?<![^\s=,;\"'])(?!mailto:|sips?:|npm:)[\w.-]+):(?!//)"
# A password ends at the first `@`, or has one itself.
_PASSWORDS = (r"([^\s@]{1,2000}+)@(?!sha256:)", r"([^\s?,]{1,200})@(?!sha256:)")
# In a query, a connection string or a list of options, as in `Server=db;Password=…`.
_OPTION = r"""(?<![\w.])([\w.]{1,100})=(?:"([^"]*)"|'([^']*)'|\{([^}]*)\}|([^&;\s"']+))"""
TOKEN = r"[A-Za-z0-9+_-]{20,}"  # what may be a generated one
# `$NAME` stands for another variable, except between single quotes.
REFERENCE = r"\$[A-Z][A-Z0-9_]*"


def is_env_file(name: str) -> bool:
    """Return whether a file's name is that of an env file, or of a copy of one."""
    return (".env" in name or ".dev." in name) and re.fullmatch(_ENV_FILE, name) is not None


def is_secret_name(name: str) -> bool:
    """Return whether a name, such as DB_PASSWORD or apiKey, can be that of a secret."""
    if not re.search(NAME_HINTS, name.lower()):
        return False
    is_ruled_out = re.fullmatch(f"{_NO_SECRET_NAME}|{_PUBLIC_NAME}", _words(name))
    is_vague = _has(name, _VAGUE_WORD) and not re.fullmatch(_LIMIT_NAME, _words(name))
    return not is_ruled_out and (is_vague or _has(name, _SECRET_WORD))


def is_secret(name: str, value: str) -> bool:
    """Return whether a setting is a secret. Its value decides where its name leaves a doubt."""
    if not is_secret_name(name) or re.fullmatch(f"{_PLACEHOLDER}|(?-i:{_PATH})", value):
        return False
    if is_path(value) and ("/" in value or not _has(name, _PASSWORD_WORD)):
        return False
    if re.fullmatch(_LIMIT_NAME, _words(name)) and re.fullmatch(r"[\d.]{1,7} ?[a-z]{0,7}", value):
        return False
    if _has(name, _SECRET_WORD, then=_VARIANT):
        return True
    if _has(name, _SECRET_WORD) and not re.fullmatch(_DOUBTFUL_NAME, _words(name)):
        return not re.fullmatch(_AMOUNT, value)
    if _has(name, _SECRET_WORD) or _has(name, _VAGUE_WORD, then=_VARIANT):
        return not re.fullmatch(_LIKE_A_SETTING, value)
    return any(_generated_tokens(value))


def is_plain(name: str, value: str) -> bool:
    """Return whether a variable is a mere setting, such as MODE=production or PORT=8000."""
    is_setting = re.search(rf"(?:^|_)(?:{_SETTING_WORD})$", _words(name))
    is_short_setting = len(value) < 16 and (is_setting or re.fullmatch(_LIKE_A_SETTING, value))
    return bool(name.endswith("MODEL") or is_short_setting or is_path(value))


def is_path(value: str) -> bool:
    """Return whether a value is written like the path of a file, or of a page."""
    return re.fullmatch(f"{_PATH}|{_FILE_NAME}", value) is not None


def _has(name: str, word: str, then: str = "[a-z]+") -> bool:
    """Return whether a name has a word, and after that only words that match `then`."""
    return re.search(rf"(?:^|_)(?:{word})(?:_(?:{then}))*$", _words(name)) is not None


def _words(name: str) -> str:
    """Return `db_password` for DB_PASSWORD, dbPassword and db.password2."""
    return "_".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).lower()


def named_secrets(settings: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Yield the secrets among names and values, packed for a `Redactor`."""
    for name, value in settings:
        for label, each in _secret_parts(name, value):
            yield Secret(each, name, label).packed
            if each.lower() not in USUAL_DEFAULTS:
                yield Secret(each, name, ANYWHERE).packed


def _secret_parts(name: str, value: str) -> Iterator[tuple[str, str]]:
    """Yield what is secret in one setting, each with the label that it stands after."""
    if is_secret(name, value):
        yield name, value
        yield from ((name, each) for each in _held_within(name, value))
    for label, *spellings in re.findall(_OPTION, value) if "=" in value else ():
        each = "".join(spellings)
        if is_secret(label.lower(), each) and not re.fullmatch(REFERENCE, each):
            yield from ((label, spelling) for spelling in {each, unquote(each)})
    for pattern in _PASSWORDS if "@" in value else ():
        for each in re.findall(_AFTER_A_USER + pattern, re.sub(_PORT, r"\1", value)):
            if not re.fullmatch(f"{_PLACEHOLDER}|(?-i:{REFERENCE})", each):
                yield from ((IN_A_LOGIN, spelling) for spelling in {each, unquote(each)})
    for login in re.findall(r"://([^\s:/@]+:[^\s/]+)@", value) if "proxy" in name.lower() else ():
        # A verbose client prints this header, in which a short password would not be found.
        yield name, base64.b64encode(unquote(login).encode(errors="replace")).decode()
    for user in re.findall(r"://([^\s:/@]+)(?::[^\s/]*)?@", value):
        yield from ((name, token) for token in _generated_tokens(user))


def _held_within(name: str, value: str) -> Iterator[str]:
    """Yield the items of a list of secrets, and the key or the password within a login."""
    if re.search(r"(?:key|token|secret|password)s$", _words(name)):
        items = re.findall(r"""[^\s,;"'\[\]{}]{4,}+(?!["']\s*:)""", value)
        yield from (each for each in items if each != value and is_secret(name, each))
    elif login := re.fullmatch(r"(?:Bearer|Basic|Token) (\S{8,})", value):
        yield login[1]
    elif name == "_auth":  # npm's login, in base64
        with suppress(ValueError):
            yield base64.b64decode(value).decode().partition(":")[2]


def generated_secrets(settings: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Yield the parts of values that look generated, such as the end of a webhook's address."""
    for name, value in settings:
        for token in _generated_tokens(value):
            if not re.fullmatch(_PUBLIC_NAME, _words(name)):
                yield Secret(token, name).packed


def _generated_tokens(text: str) -> Iterator[str]:
    for token in re.findall(TOKEN, text):
        longest = max(re.split("[_-]", token), key=len)
        changes = len(re.findall(r"[a-z](?=[A-Z\d])|\d(?=[A-Za-z])|[A-Z](?=\d)", longest))
        if len(longest) >= 16 and changes >= 4 and re.search(r"\d", token):
            yield token
