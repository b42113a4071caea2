"""The public operations: signatures, meanings, checks and result shapes."""
