"""`python -m gridcomm` is the `gridcomm` command."""

from gridcomm.cli import main

if __name__ == "__main__":
    main(prog_name="gridcomm")
