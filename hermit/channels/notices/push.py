"""Sends one-way push notifications through Apprise.

A push address is a secret, so no error message includes one.
"""

import json
import logging
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from hermit.channels.notices import splitting
from hermit.channels.notices.desktop import has_desktop, send_to_desktop
from hermit.channels.transport import (
    BadToken,
    ChatFile,
    OutgoingMessage,
    TransportError,
    Unavailable,
)
from hermit.model.rules.proxies import BadProxy
from hermit.store.extras import require_extra
from hermit.system.network import users_proxy

if TYPE_CHECKING:
    from apprise import NotifyBase

__all__ = ["check", "has_desktop", "send", "send_to_desktop"]

_SECONDS = 30  # for one message to one address
_NTFY_BYTES = 4000  # past 4,096 its server makes a file of a message, or refuses it

# Any other service may read Markdown or mentions in what Apprise gives it as plain text.
_LITERAL_SERVICES = {"ntfy", "JSON", "XML", "Form", "E-Mail", "Gotify", "Pushover"}
# Apprise reports success even where it leaves out a file, so these lists say what becomes of one.
_CARRIES_FILES = {"ntfy", "JSON", "XML", "Form", "E-Mail", "Telegram", "Discord", "Pushbullet"}
_CARRIES_ONLY_PICTURES = {"Pushover", "Pushsafer"}
_MENTION_OR_LINK = re.compile(r"(?<![A-Za-z0-9])@(?=\S)|@(?=everyone|here|room)|<(?=!)|\](?=\()")


def send(urls: Sequence[str], title: str, text: str, attachment: ChatFile | None) -> None:
    """Send a notification to every address, and raise only if all of them fail."""
    failures: list[tuple[int, TransportError]] = []
    for number, url in enumerate(urls, 1):
        try:
            _send_to(_service(url), title, text, attachment)
        except TransportError as error:
            failures.append((number, error))
    causes = "; ".join(f"push address {number}: {error}" for number, error in failures)
    if len(failures) == len(urls):
        is_temporary = any(isinstance(error, Unavailable) for _, error in failures)
        kind = Unavailable if is_temporary else BadToken
        raise kind(causes or "There is no push address: add one to channels.push")
    if failures:
        logging.getLogger(__name__).warning(causes)


def check(url: str) -> str | None:
    """Return why a push address is invalid and how to fix it, or None. Nothing is sent."""
    try:
        _service(url)
    except BadToken as error:
        return str(error)
    return None


def _service(url: str) -> "NotifyBase":
    require_extra("push", BadToken)
    from apprise import Apprise, AppriseAsset
    from apprise.common import OverflowMode

    for name in ("apprise", "urllib3", "requests_oauthlib", "oauthlib"):  # they log addresses
        logger = logging.getLogger(name)
        logger.propagate = False
        logger.handlers = logger.handlers or [logging.NullHandler()]
    asset = AppriseAsset(app_id="Hermit", app_desc="Hermit", image_url_mask="", image_url_logo="")
    try:
        service = Apprise.instantiate(url.strip(), asset=asset)
    except Exception:  # each plugin parses in its own way, and may quote what it was given
        service = None
    if service is None:
        cause = "Apprise knows no such service here, or a part of the address is missing"
        raise BadToken(f"{cause}: write it as Apprise's docs do, such as ntfys://HOST/TOPIC")
    if service.overflow_mode == OverflowMode.UPSTREAM:  # which leaves the cutting to the service
        service.overflow_mode = OverflowMode.SPLIT
    return service


def _send_to(service: "NotifyBase", title: str, text: str, attachment: ChatFile | None) -> None:
    text = text if text.strip() else title
    pieces = [text]
    if service.service_name == "ntfy":
        pieces = splitting.split(text, _NTFY_BYTES, lambda piece: len(json.dumps(piece))) or pieces
    *first, last = pieces
    for piece in first:
        _notify(service, title, piece)
    if not (attachment and _try_with_file(service, title, last, attachment)):
        message = OutgoingMessage(text=last, attachment=attachment)
        _notify(service, title, message.without_attachment().text)


def _try_with_file(service: "NotifyBase", title: str, text: str, attachment: ChatFile) -> bool:
    """Send with an attachment, and return whether that worked. A server may refuse files."""
    name = str(service.service_name)
    if not service.attachment_support or name in _CARRIES_ONLY_PICTURES:
        return False
    if name not in _CARRIES_FILES:
        text += f"\n\n({attachment.name[:40]} goes with this, unless {name} leaves it out.)"
    try:
        _notify(service, title, text, attachment)
    except Unavailable:
        return False
    return True


def _notify(service: "NotifyBase", title: str, text: str, file: ChatFile | None = None) -> None:
    import requests.sessions
    from apprise import Apprise, NotifyFormat
    from apprise.attachment.memory import AttachMemory

    # Apprise cannot be given a proxy, and requests reads the variables by rules of its own.
    vars(requests.sessions)["get_environ_proxies"] = _proxies_for
    attach = AttachMemory(content=file.data, name=file.name) if file else None
    result = Apprise(service).notify(
        _defuse_markup(text, service),
        _defuse_markup(" ".join(title.split()), service),  # it may become a header
        body_format=NotifyFormat.TEXT,  # so it is escaped for a service that reads markup
        attach=attach,
        timeout=_SECONDS,
    )
    if result:
        return
    # Apprise tells the cause only in its log, beside parts of the address.
    status = re.search(r"error=(\d{3})", " ".join(entry.message for entry in result.logs()))
    if not status:
        _require_valid_proxy()
    cause = f"answers with HTTP {status[1]}" if status else "cannot be reached, or refuses it"
    raise Unavailable(f"{service.service_name} {cause}: check the network and the address")


def _proxies_for(url: str, no_proxy: object = None) -> dict[str, str]:
    """Return the user's proxy in the form that requests takes. With `socks5h` it looks names up."""
    proxy = users_proxy(url)
    return {"all": proxy.replace("socks5://", "socks5h://", 1)} if proxy else {}


def _require_valid_proxy() -> None:
    """Raise `BadToken` if a proxy's address is invalid, since Apprise swallows that error."""
    try:
        for scheme in ("https", "http"):
            users_proxy(f"{scheme}://")
    except BadProxy as error:
        raise BadToken(str(error)) from None


def _defuse_markup(text: str, service: "NotifyBase") -> str:
    """Break up mentions and links with a zero-width space, if the service might interpret them."""
    text = text.encode(errors="replace").decode()
    if str(service.service_name) in _LITERAL_SERVICES:
        return text
    return _MENTION_OR_LINK.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)
