"""Models as files. `table` lists the formats, and each has a module or a folder here."""
