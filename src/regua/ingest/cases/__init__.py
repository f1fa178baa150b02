"""Stage 2: merge rows into cases, and give each family its split."""
