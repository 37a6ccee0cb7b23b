"""The pages of the app. Each has a template of its own name."""
