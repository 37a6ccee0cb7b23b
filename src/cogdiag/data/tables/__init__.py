"""Any file, frame or array as a `Table` of cells that mean nothing yet."""
