"""The regua command."""
