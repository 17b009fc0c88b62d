"""Errands that book hotels, and a look at what was really booked."""

from datetime import date, timedelta
from itertools import count

import psycopg

from tests.support.playbook import Errand, Part

APPROVE = {"decisions": [{"type": "approve"}]}
_stays = count(1)


def booking(guest, hotel="The King's Hotel", needs=()):
    """Two nights, on dates that no other test takes."""
    check_in = date.today() + timedelta(days=100 + 2 * next(_stays))
    arguments = {"hotel": hotel, "check_in": str(check_in), "nights": 2, "guest": guest}
    return Part(
        "booking",
        f"Book {hotel} for {guest}.",
        "book-hotel",
        (lambda *facts: arguments) if needs else arguments,
        rf'"status":"(confirmed)"[^}}]*"guest":"{guest}"',
        f"The room for {guest} is {{}} now.",
        needs,
    )


def booking_errand(*guests):
    return Errand(f"Book a hotel in Berlin for {' and '.join(guests)}.", tuple(map(booking, guests)))


def booked(database_url, guest):
    """Nights and status of each of a guest's bookings."""
    with psycopg.connect(database_url) as database:
        status = "CASE WHEN cancelled_at IS NULL THEN 'confirmed' ELSE 'cancelled' END"
        return database.execute(
            f"SELECT nights, {status} FROM hotels.bookings WHERE guest = %s", [guest]
        ).fetchall()
