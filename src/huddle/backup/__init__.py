"""`huddle backup` and `huddle restore`: all that a project keeps outside git, but `.env`, in one file."""
