"""`python -m component_sdk`."""

from component_sdk._cli import main

if __name__ == "__main__":
    main()
