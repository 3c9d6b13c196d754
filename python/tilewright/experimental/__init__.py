"""What Triton keeps under `triton.experimental`."""
