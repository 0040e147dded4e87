"""What a call costs through C, Python and Java."""
