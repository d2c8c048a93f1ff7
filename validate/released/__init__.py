"""Tests that the released interface still holds, and that the tree installs."""
