-- The turns that users have marked right or wrong. Each is a copy, so that reviewing it opens no conversation.
CREATE TABLE huddle_meta.feedback (
    id       text PRIMARY KEY,
    project  text NOT NULL,
    username text NOT NULL,
    sent_at  timestamptz NOT NULL DEFAULT now(),
    is_right boolean NOT NULL,
    remark   text NOT NULL,
    question text NOT NULL,
    answer   text NOT NULL,
    calls    json NOT NULL,
    is_open  boolean NOT NULL DEFAULT true
);
CREATE INDEX ON huddle_meta.feedback (project, sent_at) WHERE is_open;
