"""`python -m kernelops` prints the configuration."""

from kernelops import show_config

if __name__ == "__main__":
    show_config()
