"""Every stored table, by stage."""
