-- Add a backup's bookings. One that is already here stays as it is, even if it has since been cancelled.
DO $$
DECLARE
    stay record;
    given integer;
BEGIN
    PERFORM FROM hotels.hotels ORDER BY id FOR NO KEY UPDATE;  -- as a booking does
    DELETE FROM pg_temp.bookings WHERE (owner, request) IN (SELECT owner, request FROM hotels.bookings);
    INSERT INTO hotels.bookings SELECT * FROM pg_temp.bookings;
    FOR stay IN
        SELECT DISTINCT made.*, room
        FROM pg_temp.bookings AS made JOIN pg_temp.taken_nights ON booking = reference ORDER BY booked_at
    LOOP
        -- It keeps its room, unless a booking that was made here has that one.
        SELECT free INTO given FROM hotels.free_rooms(stay.hotel, stay.check_in, stay.nights) AS free
        ORDER BY free <> stay.room, free LIMIT 1;
        IF NOT FOUND THEN
            PERFORM hotels.refuse(format(
                'Booking %s cannot be restored: its hotel is full here, on a night from %s to %s.',
                stay.reference, stay.check_in, stay.check_in + stay.nights));
        END IF;
        INSERT INTO hotels.taken_nights
        SELECT stay.hotel, given, stay.check_in + generate_series(0, stay.nights - 1), stay.reference;
    END LOOP;
END $$;
