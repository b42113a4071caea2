"""The suite's cases on other libraries, side by side with ours."""
