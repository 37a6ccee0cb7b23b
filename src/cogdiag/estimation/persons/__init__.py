"""EM and the sampler, where the class distribution differs by person."""
