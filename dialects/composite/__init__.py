"""New tf ops, defined by Python functions that build them from existing ones."""
