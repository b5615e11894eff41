"""The contract that every model follows."""
