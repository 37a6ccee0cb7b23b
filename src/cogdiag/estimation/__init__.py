"""EM, the search for its best solution, the sampler and priors."""
