"""Benchmarks. Run them from the project's folder, with `python -m benchmarks`."""
