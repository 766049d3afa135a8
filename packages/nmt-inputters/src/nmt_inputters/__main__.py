"""`python -m nmt_inputters`."""

from ._cli import main

main()
