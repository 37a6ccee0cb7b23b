"""The plots of an analysis. `cogdiag.plot` lists them."""
