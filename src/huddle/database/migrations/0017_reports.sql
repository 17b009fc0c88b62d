-- Each time that a report was to be sent. The row is made first, so that only one run can send it.
CREATE TABLE huddle_meta.reports (
    id         text PRIMARY KEY,
    project    text NOT NULL,
    name       text NOT NULL,
    due        timestamptz NOT NULL,
    username   text NOT NULL,
    is_ended   boolean NOT NULL DEFAULT false,
    problems   jsonb NOT NULL DEFAULT '[]',
    deliveries jsonb NOT NULL DEFAULT '{}', -- for each address: sent, failed or unknown
    html       bytea,
    xlsx       bytea,
    UNIQUE (project, name, due)
);
