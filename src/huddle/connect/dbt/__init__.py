"""Take notes, keys and metrics from a dbt project's YAML. What cannot be taken exactly is named instead."""
