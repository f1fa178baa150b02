"""Stage 3: build, publish and compare dataset versions."""
