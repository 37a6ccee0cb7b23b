"""The report's tables, figures and methods in APA style, as Word and as LaTeX."""
