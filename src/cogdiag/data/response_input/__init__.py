"""A `RawTable` as `Responses`; `reading` calls the other modules in turn."""
