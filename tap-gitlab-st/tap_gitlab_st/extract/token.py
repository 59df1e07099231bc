"""Asks GitLab about the token itself."""

from .._common.options import Values
from ..instants import DAY, instant
from .extraction import Extraction

_NOTICE = 14 * DAY


async def token_details(extraction: Extraction) -> Values:
    """Return the token's scopes and expiry date. Some kinds of token may not ask for them."""
    return await extraction.ask("personal_access_tokens/self") or {}


def token_warning(token: Values, now: int) -> str | None:
    """Return a warning if the token expires within two weeks."""
    expiry = instant(token.get("expires_at"))
    if expiry is None or expiry - now > _NOTICE:
        return None
    return f"The token expires on {token['expires_at']}. Rotate it before then."
