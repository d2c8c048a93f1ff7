"""What the Python commands of run/ are made of. It needs only the standard library."""
