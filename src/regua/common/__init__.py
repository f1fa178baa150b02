"""What every layer uses: errors, the clock, values, templates, replies and users' code."""
