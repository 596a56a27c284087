"""What can be told about a module without changing it."""
