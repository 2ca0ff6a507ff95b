"""`python -m radarc`, which is how `torchrun` starts it."""

from radarc.cli.main import main

if __name__ == "__main__":
    main()
