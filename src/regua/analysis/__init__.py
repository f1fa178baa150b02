"""From scores to decisions: comparisons, the gate, proofs, experiments and health."""
