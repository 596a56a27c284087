"""From the builtins of LiteRT to tf."""
