-- Charts live here, not on a disk, so that any worker can serve one. Only the owner can read them.
CREATE TABLE huddle_meta.charts (
    id       text PRIMARY KEY,
    png      bytea NOT NULL,
    drawn_at timestamptz NOT NULL DEFAULT now()
);
