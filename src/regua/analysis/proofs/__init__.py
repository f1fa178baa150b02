"""Evidence that each check passes right answers and fails wrong ones."""
