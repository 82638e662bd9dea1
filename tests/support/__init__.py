"""What several test files share. Unlike ``reference``, it may import the package."""
