"""Find plugins, and turn names, files and dicts into checked variants."""
