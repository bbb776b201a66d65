"""Policy, challenges, grants and the one call pipeline. Knows no transport and no source by name."""
