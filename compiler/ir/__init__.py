"""What ops are made of: their base and interfaces, types, constants, shapes and symbols."""
