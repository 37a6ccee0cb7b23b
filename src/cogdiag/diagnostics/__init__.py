"""Statistics: each takes a fit and returns an immutable result."""
