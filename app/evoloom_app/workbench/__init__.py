"""The one page frame."""
