"""Class distributions that differ from person to person: by covariates, and over occasions."""
