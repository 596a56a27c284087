"""From one dialect to another, with a folder per direction."""
