"""Stage 4: get an answer for every planned trial, paying once."""
