"""The asv suite, its reports, and the comparisons with other libraries."""
