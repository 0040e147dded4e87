"""Preheat side by side with other runtimes."""
