"""Measure the architectures against each other on a suite of questions. See docs/compare.md."""
