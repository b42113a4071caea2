"""How any argument becomes an array or a number, and what is refused."""
