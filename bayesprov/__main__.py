"""`python -m bayesprov`, for where the `bayesprov` script is not on the path."""

from bayesprov.cli import main

if __name__ == "__main__":
    main()
