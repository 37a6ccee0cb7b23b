"""Models whose attributes depend on traits and are visited one at a time, never as classes."""
