"""What recipes are made of. Each file plans one kind of step."""
