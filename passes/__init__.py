"""The passes. `conv_opt.registry` lists them by name."""
