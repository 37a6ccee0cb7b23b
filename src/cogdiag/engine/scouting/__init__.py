"""Quick, rough runs of EM, which find maxima for an exact run to finish."""
