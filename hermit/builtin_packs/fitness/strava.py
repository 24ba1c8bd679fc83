"""Reads activities from Strava through stravalib, saving each new token before using it."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import parse_qs, urlsplit

from hermit.pack_api import Pack, Refusal

from .activity import StravaActivity, activity_of
from .memory import recall, remember
from .settings import FILE, Settings, Units

if TYPE_CHECKING:
    from stravalib import Client

T = TypeVar("T")

SECRET, REFRESH, ACCESS = "STRAVA_CLIENT_SECRET", "STRAVA_REFRESH_TOKEN", "STRAVA_ACCESS_TOKEN"
_LOG_IN = "run `hermit fitness.login`"
_MARGIN, _MOST_ACTIVITIES = 600, 1000


class Missing(Refusal):
    """An error for an activity that is deleted, or hidden from this login."""


def is_connected(pack: Pack) -> bool:
    """Return whether a Strava login has been saved."""
    return bool(pack.secret(REFRESH, ""))


@contextmanager
def connected(pack: Pack) -> Iterator["Strava"]:
    """Yield a Strava client, holding the pack's lock.

    If two commands renewed the token at once, one of them would be left with an invalid token.
    """
    from .transport import BoundedSession

    settings = pack.settings(Settings)
    with pack.alone(), BoundedSession(pack, settings.address) as session:
        yield Strava(pack, settings, session)


class Strava:
    """A client for the operator's Strava account, which renews its token when needed."""

    def __init__(self, pack: Pack, settings: Settings, session: Any) -> None:
        self._pack, self.settings, self._session = pack, settings, session

    def consent_page(self) -> str:
        """Return the address at which the operator authorises the pack."""
        client_id, _ = self._application()
        return self._client().authorization_url(
            client_id, "http://localhost/hermit", "force", ["activity:read_all"]
        )

    def log_in(self, landed_at: str) -> None:
        """Save tokens for the code in the address to which Strava sent the browser."""
        query = parse_qs(urlsplit(landed_at.strip().replace("[", "")).query)
        if "code" not in query:
            raise Refusal(f"that address has no code=, so access was not given; {_LOG_IN} again")
        if "activity:read" not in query.get("scope", ["activity:read"])[0]:
            raise Refusal(f"the box for viewing activities was not ticked; {_LOG_IN} again")
        with _errors_as_refusals():
            client, code = self._client(), query["code"][0]
            self._save_tokens(client.exchange_code_for_token(*self._application(), code))

    def since(self, day: date) -> list[StravaActivity]:
        """Return the activities since the day before `day`, oldest first."""
        # A day early, since `day` is local.
        after = datetime(day.year, day.month, day.day, tzinfo=UTC) - timedelta(days=1)

        def ask(client: "Client") -> list[StravaActivity]:
            found = list(client.get_activities(after=after, limit=_MOST_ACTIVITIES + 1))
            if len(found) > _MOST_ACTIVITIES:
                raise Refusal(f"there are over {_MOST_ACTIVITIES:,} activities since {day}")
            found.sort(key=lambda each: each.start_date or after)
            return list({each.id: activity_of(each) for each in found}.values())

        return self._with_login(ask)

    def activity(self, id: int) -> StravaActivity:
        """Return one activity with its splits, or raise `Missing`."""

        def ask(client: "Client") -> StravaActivity:
            found = client.get_activity(id)
            is_metric = self.settings.units is Units.METRIC
            return activity_of(found, found.splits_metric if is_metric else found.splits_standard)

        return self._with_login(ask)

    def _with_login(self, ask: Callable[["Client"], T]) -> T:
        """Call `ask` with a logged-in client, renewing the token if it is old or refused."""
        from stravalib.exc import AccessUnauthorized

        if not is_connected(self._pack):
            raise Refusal(f"it is not connected to Strava; {_LOG_IN}")
        with _errors_as_refusals():
            token = self._pack.secret(ACCESS, "")
            if token and recall(self._pack).expires_at > time.time() + _MARGIN:
                try:
                    return ask(self._client(token))
                except AccessUnauthorized:
                    remember(self._pack, expires_at=0)
            self._renew()
            return ask(self._client(self._pack.secret(ACCESS)))

    def _renew(self) -> None:
        old = self._pack.secret(REFRESH)
        self._pack.save_secret(REFRESH, old)  # a file that cannot be written fails here, in time
        self._save_tokens(self._client().refresh_access_token(*self._application(), old))

    def _save_tokens(self, tokens: Any) -> None:
        """Save new tokens, the refresh token first, since the previous one is already invalid."""
        self._pack.save_secret(REFRESH, tokens["refresh_token"])
        self._pack.save_secret(ACCESS, tokens["access_token"])
        remember(self._pack, expires_at=float(tokens["expires_at"]))

    def _application(self) -> tuple[int, str]:
        if self.settings.client_id is None:
            raise Refusal(f"client_id is not set; copy it from strava.com/settings/api to {FILE}")
        return self.settings.client_id, self._pack.secret(SECRET)

    def _client(self, token: str | None = None) -> "Client":
        """Return a stravalib client that neither sleeps at a rate limit nor renews tokens.

        It is given no refresh token, so that no token is renewed without being saved.
        """
        from stravalib import Client

        os.environ["SILENCE_TOKEN_WARNINGS"] = "true"
        return Client(token, rate_limit_requests=False, requests_session=self._session)


@contextmanager
def _errors_as_refusals() -> Iterator[None]:
    """Turn the libraries' errors into refusals that say what to do.

    Their own messages are not shown, since they may quote a request.
    """
    from requests import RequestException
    from stravalib.exc import Fault
    from urllib3.exceptions import HTTPError

    try:
        yield
    except Fault as fault:
        raise _refusal_for(fault.response) from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"Strava's answer cannot be read ({type(error).__name__})"
        raise Refusal(f"{cause}; if that lasts, update stravalib") from None
    except (RequestException, HTTPError) as error:
        raise Refusal(f"Strava cannot be reached ({type(error).__name__}); try later") from None


def _refusal_for(response: Any) -> Refusal:
    status = response.status_code
    if status == 404:
        return Missing("Strava has no such activity; see `hermit fitness.list`")
    if status == 403:
        return Refusal("Strava forbids it; see that strava.com/settings/api shows an active app")
    if status in (400, 401) and '"Application"' in response.text:
        return Refusal(f"Strava does not know the application; check client_id and {SECRET}")
    if status in (400, 401):
        return Refusal(f"Strava refuses the login, or its right to read activities; {_LOG_IN}")
    return Refusal(f"Strava answered HTTP {status}; try later")
