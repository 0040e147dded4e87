"""Real networks, exported as cases."""
