"""A demonstration of tools that write: hotel rooms that can be booked and cancelled."""

from pathlib import Path

from huddle.database.roles import Role
from huddle.domains.domain import Carried, Domain

BOOKER = Role(
    "huddle_booker",
    "HUDDLE_BOOKER_PASSWORD",
    {
        "statement_timeout": "10s",
        "idle_in_transaction_session_timeout": "10s",
        # A booking that has waited its turn must see the one before it.
        "default_transaction_isolation": "read committed",
    },
)

# A booking is its user's, in every project. A backup takes those that its threads made or cancelled.
_MADE_HERE = "IN (SELECT (regexp_match(result, 'Booking ([A-Z]{6}) '))[1] FROM writes)"
_BOOKINGS = Carried(
    {"hotels.bookings": f"reference {_MADE_HERE}", "hotels.taken_nights": f"booking {_MADE_HERE}"},
    Path(__file__).with_name("restore.sql"),
)

DOMAIN = Domain(Path(__file__).parent, roles=(BOOKER,), carried=_BOOKINGS)
