"""The reports of `reports.yaml`: checked questions that are run, saved and sent with no model."""
