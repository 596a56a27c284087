"""The dialects. `conv_opt.registry` lists them."""
