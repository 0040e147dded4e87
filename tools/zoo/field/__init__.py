"""Networks like those that apps ship, and single operators that have been slow. The weights are seeded."""
