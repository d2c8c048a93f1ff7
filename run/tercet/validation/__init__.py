"""run/validate; see docs/validation.md."""
