"""A `Table` as a `QMatrix`; `reading` calls the other modules in turn."""
