"""Run the command line as ``python -m cogdiag``."""

from cogdiag.cli import main

if __name__ == "__main__":
    main()
