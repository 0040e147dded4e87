"""The models behind the committed cases: one table of recipes for each group."""
