"""Another name for `asv-paired profile`."""

from asv_paired.commands.profile import main

if __name__ == "__main__":
    main()
