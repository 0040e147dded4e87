"""Development tools. Run them from the project root, as in `python -m tools.cases.check`."""
