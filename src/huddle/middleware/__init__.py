"""What every agent shares, one concern a file."""
