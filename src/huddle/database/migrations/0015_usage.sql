-- What each user's turns have spent. A turn that is resumed on another day has a row for each.
CREATE TABLE huddle_meta.usage (
    project       text NOT NULL,
    username      text NOT NULL,
    day           date NOT NULL DEFAULT (now() AT TIME ZONE 'UTC')::date,
    turn          text NOT NULL,
    failed        boolean NOT NULL DEFAULT false,
    input_tokens  bigint NOT NULL DEFAULT 0,
    output_tokens bigint NOT NULL DEFAULT 0,
    dollars       double precision DEFAULT 0, -- NULL once a model with no known price has been called
    PRIMARY KEY (project, username, day, turn)
);
