"""Every paid call: retries, rate limits, the budget, the journal and the cache."""
