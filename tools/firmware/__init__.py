"""Measures firmware in QEMU."""
