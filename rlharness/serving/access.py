"""Who may ask."""

import hmac
import re

from rlharness.serving.messages import Headers, RefusedError
from rlharness.serving.settings import Settings

# A web page can point its own name at 127.0.0.1, and so read from here. It cannot do that with these.
LOCAL = re.compile(rb"(([\w-]+\.)*localhost\.?|[\d.]+|\[[\da-f:.]+\])?(:\d+)?", re.IGNORECASE)


def expect_allowed(settings: Settings, headers: Headers) -> None:
    if settings.token:
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer" or not hmac.compare_digest(token.strip(), settings.token.encode()):
            message = "this server needs the header Authorization: Bearer TOKEN, with its token."
            raise RefusedError(401, message, (b"www-authenticate", b"Bearer"))
    elif not (settings.no_auth or LOCAL.fullmatch(headers.get(b"host", b"")[:300])):
        advice = "For other names, start it with --token or --no-auth."
        raise RefusedError(403, f"this server answers only to localhost or an address. {advice}")
