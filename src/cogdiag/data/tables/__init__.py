"""Any file, frame or array as a `RawTable` of cells that mean nothing yet."""
