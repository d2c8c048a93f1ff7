"""run/gpu-check; see docs/gpu.md."""
