"""Label every frame of a long recording with its action."""
