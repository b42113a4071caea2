"""Another name for `asv-paired export`."""

from asv_paired.commands.export import main

if __name__ == "__main__":
    main()
