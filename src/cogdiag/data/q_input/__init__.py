"""A `RawTable` as a `QMatrix`; `reading` calls the other modules in turn."""
